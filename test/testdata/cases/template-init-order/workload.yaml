# An init container that follows a sidecar costs the sum of both.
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
      initContainers:
      - name: proxy
        image: app
        resources:
          requests: {cpu: '2'}
        restartPolicy: Always
      - name: migrate
        image: app
        resources:
          requests: {cpu: '4'}
