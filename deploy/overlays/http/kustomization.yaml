# `cj-plugin serve-http`, with no Kafka. It needs a secret named `api`: see docs/http.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cj-plugin
labels:
  - pairs:
      app.kubernetes.io/name: cj-plugin-http
    includeSelectors: true
resources:
  - namespace.yaml
  - api.yaml
  - network-policy.yaml
configMapGenerator:
  - name: cj-plugin-http
    literals:
      - CJ_API__HOST=0.0.0.0
      - CJ_API__PORT=8080
      - CJ_API__DATABASE=/data/cj-plugin.sqlite3
      - CJ_API__TOKEN_FILE=/secrets/token
      - CJ_HTTP__HOST=0.0.0.0
      - CJ_HTTP__PORT=9464
      - CJ_SCORING__DEVICE=cpu
      - OMP_NUM_THREADS=2
      - SQLITE_TMPDIR=/data
      - XDG_CACHE_HOME=/cache
