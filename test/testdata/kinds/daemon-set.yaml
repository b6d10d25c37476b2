# One pod on each node of a zone.
# fits: 2
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: app, namespace: shop}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
      - name: main
        image: app
        resources: {requests: {cpu: "1"}}
      nodeSelector: {topology.kubernetes.io/zone: a}
