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
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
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
  name: api-old
  namespace: shop
  uid: api-old
  labels: {app: api, pod-template-hash: old}
  annotations: {deployment.kubernetes.io/revision: '1'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: api, uid: api, controller: true}
spec:
  replicas: 3
  selector:
    matchLabels: {app: api, pod-template-hash: old}
  template:
    metadata:
      labels: {app: api, pod-template-hash: old}
    spec:
      containers:
      - name: main
        image: app
        resources:
          requests: {cpu: '1'}
status: {replicas: 3, readyReplicas: 3, availableReplicas: 3}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-old-0
  namespace: shop
  labels: {app: api, pod-template-hash: old}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: api-old, uid: api-old, controller: true}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  nodeName: n1
status:
  phase: Running
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-old-1
  namespace: shop
  labels: {app: api, pod-template-hash: old}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: api-old, uid: api-old, controller: true}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  nodeName: n1
status:
  phase: Running
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-old-2
  namespace: shop
  labels: {app: api, pod-template-hash: old}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: api-old, uid: api-old, controller: true}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  nodeName: n1
status:
  phase: Running
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: api-new
  namespace: shop
  uid: api-new
  labels: {app: api, pod-template-hash: new}
  annotations: {deployment.kubernetes.io/revision: '2'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: api, uid: api, controller: true}
spec:
  replicas: 1
  selector:
    matchLabels: {app: api, pod-template-hash: new}
  template:
    metadata:
      labels: {app: api, pod-template-hash: new}
    spec:
      containers:
      - name: main
        image: app
        resources:
          requests: {cpu: '2'}
