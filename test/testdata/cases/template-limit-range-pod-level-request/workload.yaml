# Default requests above the pod's own make the pod invalid.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      resources:
        requests: {cpu: 500m}
      containers:
      - {name: main, image: app}
      - {name: b, image: app}
