# matchLabelKeys narrows anti-affinity to the same track.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, track: new}
    spec:
      containers:
      - name: main
        image: app
        resources:
          requests: {cpu: '1'}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels: {app: web}
            topologyKey: kubernetes.io/hostname
            matchLabelKeys: [track]
