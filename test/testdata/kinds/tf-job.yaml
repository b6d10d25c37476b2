# The chief keeps out of the zone of any parameter server, of which only four fit in one.
# fits: 2
# karmada: chief=1x1 ps=2x5
apiVersion: kubeflow.org/v1
kind: TFJob
metadata: {name: app, namespace: shop}
spec:
  tfReplicaSpecs:
    Chief:
      template:
        spec:
          containers:
          - name: main
            image: app
            resources: {requests: {cpu: "1"}}
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {training.kubeflow.org/replica-type: ps}}}
    PS:
      replicas: 2
      template:
        spec:
          containers:
          - name: main
            image: app
            resources: {requests: {cpu: "5"}}
