apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {kubernetes.io/hostname: n1, topology.kubernetes.io/zone: a}
status:
  capacity: {cpu: '8', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '8', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2, topology.kubernetes.io/zone: b}
status:
  capacity: {cpu: '2', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '2', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Pod
metadata:
  name: n1-0
  namespace: shop
  labels: {app: web}
spec:
  containers:
  - {name: main, image: app}
  nodeName: n1
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  name: n1-1
  namespace: shop
  labels: {app: web}
spec:
  containers:
  - {name: main, image: app}
  nodeName: n1
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  name: n1-2
  namespace: shop
  labels: {app: web}
spec:
  containers:
  - {name: main, image: app}
  nodeName: n1
status: {phase: Running}
