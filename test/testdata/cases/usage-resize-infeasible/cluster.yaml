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
kind: Pod
metadata: {name: a, namespace: shop}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '16'}
  nodeName: n1
status:
  phase: Running
  conditions:
  - {type: PodResizePending, status: 'True', reason: Infeasible}
  containerStatuses:
  - name: main
    image: app
    imageID: ''
    ready: true
    restartCount: 0
    allocatedResources: {cpu: '1'}
    resources:
      requests: {cpu: '1'}
    state:
      running: {}
