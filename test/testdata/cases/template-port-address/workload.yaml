# A port on one address clashes with that address and with the wildcard.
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
        - {containerPort: 80, hostPort: 80, hostIP: 192.0.2.2}
