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
metadata: {name: applies, namespace: shop}
spec:
  hard: {pods: '3'}
  scopes: [NotTerminating]
status:
  hard: {pods: '3'}
  used: {pods: '0'}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: other, namespace: shop}
spec:
  hard: {pods: '1'}
  scopes: [Terminating]
status:
  hard: {pods: '1'}
  used: {pods: '0'}
