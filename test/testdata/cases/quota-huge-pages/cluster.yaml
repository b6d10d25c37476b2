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
  capacity: {cpu: '10', memory: 16Gi, pods: '110', hugepages-2Mi: 4Gi}
  allocatable: {cpu: '10', memory: 16Gi, pods: '110', hugepages-2Mi: 4Gi}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: shop}
spec:
  hard: {hugepages-2Mi: 1Gi}
status:
  hard: {hugepages-2Mi: 1Gi}
  used: {hugepages-2Mi: '0'}
