apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata:
  name: data
  labels: {tier: backend}
---
apiVersion: v1
kind: Namespace
metadata: {name: misc}
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {kubernetes.io/hostname: n1, topology.kubernetes.io/zone: a}
status:
  capacity: {cpu: '4', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2, topology.kubernetes.io/zone: b}
status:
  capacity: {cpu: '6', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '6', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels: {kubernetes.io/hostname: n3, topology.kubernetes.io/zone: c}
status:
  capacity: {cpu: '8', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '8', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Pod
metadata:
  name: cache
  namespace: data
  labels: {app: cache}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  nodeName: n1
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  name: cache
  namespace: misc
  labels: {app: cache}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  nodeName: n2
status: {phase: Running}
