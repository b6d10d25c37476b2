# A device that its driver has tainted is not allocated.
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
          claims:
          - {name: gpu}
      resourceClaims:
      - {name: gpu, resourceClaimTemplateName: gpu}
