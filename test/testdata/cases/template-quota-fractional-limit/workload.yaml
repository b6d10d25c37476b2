# Ten limits of 0.1Gi fit in a quota of 1Gi.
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
      containers:
      - name: main
        image: app
        resources:
          requests: {cpu: 100m}
          limits: {memory: 0.1Gi}
