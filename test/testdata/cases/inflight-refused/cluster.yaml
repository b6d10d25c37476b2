apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: data}
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {kubernetes.io/hostname: n1}
status:
  capacity: {cpu: '10', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '10', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits, namespace: data}
spec:
  limits:
  - type: Container
    max: {cpu: '1'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: data, uid: api}
spec:
  replicas: 3
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
      - name: main
        image: app
        resources:
          requests: {cpu: '2'}
