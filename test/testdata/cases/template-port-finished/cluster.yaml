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
  capacity: {cpu: '4', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2}
status:
  capacity: {cpu: '4', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Pod
metadata: {name: done, namespace: shop}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
    ports:
    - {containerPort: 80, hostPort: 80}
  nodeName: n1
status: {phase: Failed}
---
apiVersion: v1
kind: Pod
metadata: {name: leaving, namespace: shop, deletionTimestamp: '2026-01-01T00:00:00Z'}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
    ports:
    - {containerPort: 80, hostPort: 80}
  nodeName: n2
status: {phase: Running}
