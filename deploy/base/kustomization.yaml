apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cj-plugin
labels:
  - pairs:
      app.kubernetes.io/name: cj-plugin
    includeSelectors: true
resources:
  - namespace.yaml
  - create-topics.yaml
  - service.yaml
  - worker.yaml
  - network-policy.yaml
configMapGenerator:
  - name: cj-plugin
    literals:
      - CJ_KAFKA__BOOTSTRAP_SERVERS=kafka-bootstrap.kafka.svc:9093
      - CJ_KAFKA__SECURITY_PROTOCOL=SASL_SSL
      - CJ_KAFKA__SASL_PASSWORD_FILE=/secrets/password
      - CJ_KAFKA__SSL_CA_FILE=/secrets/ca.crt
      - CJ_HTTP__HOST=0.0.0.0
      - CJ_HTTP__PORT=9464
      - XDG_CACHE_HOME=/cache
