# Reasoned: a PriorityClass that the member lacks limits nothing, so only the host port does.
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
      priorityClassName: not-yet
