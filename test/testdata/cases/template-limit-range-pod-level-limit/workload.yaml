# A default limit above the pod's own makes the pod invalid.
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
        requests: {cpu: '1'}
        limits: {cpu: '1'}
      containers:
      - {name: main, image: app}
