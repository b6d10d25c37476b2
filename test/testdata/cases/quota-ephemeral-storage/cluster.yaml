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
  capacity: {cpu: '10', memory: 16Gi, pods: '110', ephemeral-storage: 100Gi}
  allocatable: {cpu: '10', memory: 16Gi, pods: '110', ephemeral-storage: 100Gi}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: shop}
spec:
  hard: {requests.ephemeral-storage: 7Gi}
status:
  hard: {requests.ephemeral-storage: 7Gi}
  used: {requests.ephemeral-storage: '0'}
