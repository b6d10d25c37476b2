apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {kubernetes.io/hostname: n1}
status:
  capacity: {cpu: '20', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '20', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: shop}
spec:
  hard: {requests.cpu: '8'}
status:
  hard: {requests.cpu: '8'}
  used: {requests.cpu: '0'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop, uid: api}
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
