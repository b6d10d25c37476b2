# Tolerates maintenance for five minutes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 6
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
      - {key: maintenance, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
