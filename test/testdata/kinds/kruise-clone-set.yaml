# One replica a zone.
# fits: 2
# karmada: 1
apiVersion: apps.kruise.io/v1alpha1
kind: CloneSet
metadata: {name: app, namespace: shop}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
      - name: main
        image: app
        resources: {requests: {cpu: "1"}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: app}}}
