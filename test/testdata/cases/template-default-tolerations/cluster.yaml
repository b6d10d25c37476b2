apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {kubernetes.io/hostname: n1}
spec:
  taints:
  - {key: node.kubernetes.io/not-ready, effect: NoExecute}
status:
  capacity: {cpu: '2', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '2', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2}
spec:
  taints:
  - {key: node.kubernetes.io/unreachable, effect: NoExecute}
status:
  capacity: {cpu: '3', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '3', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels: {kubernetes.io/hostname: n3}
spec:
  taints:
  - {key: node.kubernetes.io/not-ready, effect: NoSchedule}
status:
  capacity: {cpu: '8', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '8', memory: 16Gi, pods: '110'}
