apiVersion: batch/v1
kind: Job
metadata:
  name: create-topics
spec:
  backoffLimit: 6
  # A Job is immutable, so it must be deleted before the next apply.
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels:
        app.kubernetes.io/component: create-topics
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: create-topics
          image: cj-plugin-service:0.1.0
          command: [cj-plugin, create-topics]
          envFrom:
            - configMapRef: {name: cj-plugin}
          env:
            - name: CJ_KAFKA__SASL_USERNAME
              valueFrom:
                secretKeyRef: {name: kafka-create-topics, key: username}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kafka, mountPath: /secrets, readOnly: true}
      volumes:
        - name: kafka
          secret: {secretName: kafka-create-topics, defaultMode: 0440}
