apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: worker
      spec:
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                env:
                  - {name: CJ_SCORING__DEVICE, value: cuda}
                  # Concurrent calls share batches.
                  - {name: CJ_WORKER__THREADS, value: "32"}
                resources:
                  # With fewer cores, the GPU waits for preprocessing.
                  requests: {cpu: "8", memory: 4Gi}
                  limits: {memory: 8Gi, nvidia.com/gpu: 1}
