# The leader and two workers of each group all keep to different nodes.
# fits: 1
# karmada: 1
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: app, namespace: shop}
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 3
    workerTemplate:
      spec:
        containers:
        - name: main
          image: app
          resources: {requests: {cpu: "1"}}
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {leaderworkerset.sigs.k8s.io/name: app}}}
