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
kind: Node
metadata:
  name: n3
  labels: {kubernetes.io/hostname: n3}
status:
  capacity: {cpu: '4', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: n1}
spec:
  drivers:
  - name: disk.example.com
    nodeID: n1
    allocatable: {count: 1}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: n2}
spec:
  drivers:
  - name: disk.example.com
    nodeID: n2
    allocatable: {count: 1}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: n3}
spec:
  drivers:
  - name: disk.example.com
    nodeID: n3
    allocatable: {count: 1}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteMany]
  claimRef: {namespace: shop, name: data}
  csi: {driver: disk.example.com, volumeHandle: data}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: shop
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
  volumeName: data
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: other}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteMany]
  claimRef: {namespace: shop, name: other}
  csi: {driver: disk.example.com, volumeHandle: other}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: other
  namespace: shop
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
  volumeName: other
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata: {name: a, namespace: shop}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  volumes:
  - name: other
    persistentVolumeClaim: {claimName: other}
  nodeName: n1
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: b, namespace: shop}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  volumes:
  - name: data
    persistentVolumeClaim: {claimName: data}
  nodeName: n2
status: {phase: Running}
