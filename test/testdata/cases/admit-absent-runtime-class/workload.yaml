# The pod names a runtime class that exists nowhere.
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
        ports:
        - {containerPort: 80, hostPort: 80}
      runtimeClassName: not-yet
