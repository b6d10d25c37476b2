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
  capacity: {cpu: '10', memory: 16Gi, pods: '110', example.com/gpu: '16'}
  allocatable: {cpu: '10', memory: 16Gi, pods: '110', example.com/gpu: '16'}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: shop}
spec:
  hard: {requests.example.com/gpu: '7'}
status:
  hard: {requests.example.com/gpu: '7'}
  used: {requests.example.com/gpu: '2'}
