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
kind: Deployment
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
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: api-one
  namespace: shop
  uid: api-one
  labels: {app: api, pod-template-hash: one}
  annotations: {deployment.kubernetes.io/revision: '1'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: api, uid: api, controller: true}
spec:
  replicas: 3
  selector:
    matchLabels: {app: api, pod-template-hash: one}
  template:
    metadata:
      labels: {app: api, pod-template-hash: one}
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
  name: api-one-0
  namespace: shop
  labels: {app: api, pod-template-hash: one}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: api-one, uid: api-one, controller: true}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '2'}
  nodeName: n1
status:
  phase: Running
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-one-1
  namespace: shop
  labels: {app: api, pod-template-hash: one}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: api-one, uid: api-one, controller: true}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '2'}
