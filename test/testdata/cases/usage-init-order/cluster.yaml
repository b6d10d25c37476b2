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
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2}
status:
  capacity: {cpu: '10', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '10', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Pod
metadata: {name: after, namespace: shop}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  initContainers:
  - name: proxy
    image: app
    resources:
      requests: {cpu: '2'}
    restartPolicy: Always
  - name: migrate
    image: app
    resources:
      requests: {cpu: '4'}
  nodeName: n1
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: before, namespace: shop}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  initContainers:
  - name: migrate
    image: app
    resources:
      requests: {cpu: '4'}
  - name: proxy
    image: app
    resources:
      requests: {cpu: '2'}
    restartPolicy: Always
  nodeName: n2
status: {phase: Running}
