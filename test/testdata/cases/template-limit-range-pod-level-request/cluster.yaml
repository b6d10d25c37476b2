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
  capacity: {cpu: '4', memory: 64Gi, pods: '110'}
  allocatable: {cpu: '4', memory: 64Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2}
status:
  capacity: {cpu: '4', memory: 64Gi, pods: '110'}
  allocatable: {cpu: '4', memory: 64Gi, pods: '110'}
---
apiVersion: v1
kind: LimitRange
metadata: {name: lr, namespace: shop}
spec:
  limits:
  - type: Container
    defaultRequest: {cpu: 500m}
