# Runs only in pool1 of the demo cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 20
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
          requests: {cpu: "2", memory: 4Gi}
      tolerations:
      - {key: taint1, operator: Exists, effect: NoSchedule}
      nodeSelector: {pool: pool1}
