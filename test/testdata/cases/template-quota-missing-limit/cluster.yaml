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
kind: ResourceQuota
metadata: {name: team, namespace: shop}
spec:
  hard: {limits.memory: 100Gi}
status:
  hard: {limits.memory: 100Gi}
  used: {limits.memory: '0'}
