# It is not batch/v1's Job. Three pods are created, where Karmada counts only minAvailable.
# fits: 2
# karmada: train=1x4
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: app, namespace: shop}
spec:
  tasks:
  - name: train
    replicas: 3
    minAvailable: 1
    template:
      spec:
        containers:
        - name: main
          image: app
          resources: {requests: {cpu: "4"}}
