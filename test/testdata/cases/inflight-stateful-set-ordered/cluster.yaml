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
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: api, namespace: shop, uid: api}
spec:
  replicas: 3
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
      - name: main
        image: app
        resources:
          requests: {cpu: '2'}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-0
  namespace: shop
  labels: {app: api, statefulset.kubernetes.io/pod-name: api-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: api, uid: api, controller: true}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '2'}
  nodeName: n1
status: {phase: Running}
