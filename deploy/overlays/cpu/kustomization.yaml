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
            containers:
              - name: worker
                env:
                  - {name: CJ_SCORING__DEVICE, value: cpu}
                  # torch would otherwise start a thread for each of the node's cores.
                  - name: OMP_NUM_THREADS
                    valueFrom:
                      resourceFieldRef: {resource: requests.cpu}
