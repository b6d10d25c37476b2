apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: data}
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {kubernetes.io/hostname: n1}
status:
  capacity: {cpu: '6', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '6', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2}
status:
  capacity: {cpu: '6', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '6', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels: {kubernetes.io/hostname: n3}
status:
  capacity: {cpu: '6', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '6', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Pod
metadata: {name: near-sighted, namespace: data}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector:
          matchLabels: {app: web}
        topologyKey: kubernetes.io/hostname
  nodeName: n1
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: far-sighted, namespace: data}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector:
          matchLabels: {app: web}
        topologyKey: kubernetes.io/hostname
        namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: shop}
  nodeName: n2
status: {phase: Running}
