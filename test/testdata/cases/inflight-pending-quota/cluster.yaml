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
  capacity: {cpu: '10', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '10', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Pod
metadata: {name: waiting, namespace: shop}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '2'}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: shop}
spec:
  hard: {requests.cpu: '5'}
status:
  hard: {requests.cpu: '5'}
  used: {requests.cpu: '2'}
