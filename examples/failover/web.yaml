# 30 replicas of one CPU, for the two clusters together.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 30
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: main
        image: web
        resources:
          requests: {cpu: "1", memory: 1Gi}
