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
  capacity: {cpu: '8', memory: 16Gi, pods: '110', hugepages-2Mi: 1Gi}
  allocatable: {cpu: '8', memory: 16Gi, pods: '110', hugepages-2Mi: 1Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2}
status:
  capacity: {cpu: '8', memory: 16Gi, pods: '110', hugepages-2Mi: 1Gi}
  allocatable: {cpu: '8', memory: 16Gi, pods: '110', hugepages-2Mi: 1Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels: {kubernetes.io/hostname: n3}
status:
  capacity: {cpu: '8', memory: 16Gi, pods: '110', hugepages-1Gi: 4Gi}
  allocatable: {cpu: '8', memory: 16Gi, pods: '110', hugepages-1Gi: 4Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: a, namespace: shop}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1', hugepages-2Mi: 512Mi}
      limits: {hugepages-2Mi: 512Mi}
  nodeName: n1
status: {phase: Running}
