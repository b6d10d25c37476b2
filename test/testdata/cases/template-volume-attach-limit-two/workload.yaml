# Two volumes need two free attachments.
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
      volumes:
      - name: data
        persistentVolumeClaim: {claimName: data}
      - name: logs
        persistentVolumeClaim: {claimName: logs}
