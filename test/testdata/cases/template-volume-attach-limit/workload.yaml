# A node at its CSI attach limit takes replicas only if it has their volume already.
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
