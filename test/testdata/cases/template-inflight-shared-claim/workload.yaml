# A pending pod will have the shared claim allocated on its node.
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
      resourceClaims:
      - {name: c, resourceClaimName: c}
      containers:
      - name: main
        image: app
        resources:
          requests: {cpu: '1'}
