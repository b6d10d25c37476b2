# The workers need a master in their zone, and none exists yet.
# fits: 5
# karmada: master=1x2 worker=3x2
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: app, namespace: shop}
spec:
  pytorchReplicaSpecs:
    Master:
      template:
        spec:
          containers:
          - name: main
            image: app
            resources: {requests: {cpu: "2"}}
    Worker:
      replicas: 3
      template:
        spec:
          containers:
          - name: main
            image: app
            resources: {requests: {cpu: "2"}}
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {training.kubeflow.org/replica-type: master}}}
