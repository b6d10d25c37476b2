# Each worker needs a node of its own.
# fits: 2
# karmada: Launcher=1x1 Worker=2x1
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: app, namespace: shop}
spec:
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: main
            image: app
            resources: {requests: {cpu: "1"}}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: main
            image: app
            resources: {requests: {cpu: "1"}}
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {training.kubeflow.org/job-role: worker}}}
