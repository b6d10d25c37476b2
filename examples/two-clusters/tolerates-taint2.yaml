# 30 replicas of one CPU that tolerate taint2.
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
      tolerations:
      - {key: taint2, operator: Exists, effect: NoSchedule}
