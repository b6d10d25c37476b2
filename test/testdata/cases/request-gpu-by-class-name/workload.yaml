# Every device class provides an extended resource that is named after it.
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
          requests: {cpu: '1'}
          limits: {deviceclass.resource.kubernetes.io/gpu.example.com: '1'}
