# docker build -f deploy/worker.Dockerfile -t cj-plugin-worker:0.1.0 .
# torch's Linux wheels bring the CUDA libraries, and the node's runtime brings the driver.
# Without a GPU the same image runs on the CPU.
FROM python:3.11-slim
WORKDIR /src
RUN --mount=target=/src pip install --no-cache-dir -c constraints.txt ".[scorer,language-model]"
RUN useradd --uid 10001 cj && install -d -o cj /cache
USER 10001
WORKDIR /
ENV XDG_CACHE_HOME=/cache NVIDIA_DRIVER_CAPABILITIES=compute,utility CJ_HTTP__HOST=0.0.0.0 CJ_HTTP__PORT=9464
# GKE mounts the driver here, and does not add it to the linker's cache.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
EXPOSE 9464
ENTRYPOINT ["cj-plugin"]
CMD ["worker"]
