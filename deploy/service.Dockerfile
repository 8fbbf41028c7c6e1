# docker build -f deploy/service.Dockerfile -t cj-plugin-service:0.1.0 .
FROM python:3.11-slim
WORKDIR /src
RUN --mount=target=/src pip install --no-cache-dir -c constraints.txt .
RUN useradd --uid 10001 cj && install -d -o cj /cache
USER 10001
WORKDIR /
# Without a cap, glibc keeps freed memory in a pool for each thread.
ENV XDG_CACHE_HOME=/cache MALLOC_ARENA_MAX=2 CJ_HTTP__HOST=0.0.0.0 CJ_HTTP__PORT=9464
EXPOSE 9464
ENTRYPOINT ["cj-plugin"]
CMD ["serve"]
