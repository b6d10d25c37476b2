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
  capacity: {cpu: '4', memory: 64Gi, pods: '110'}
  allocatable: {cpu: '4', memory: 64Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2}
status:
  capacity: {cpu: '4', memory: 64Gi, pods: '110'}
  allocatable: {cpu: '4', memory: 64Gi, pods: '110'}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata:
  name: n1
  annotations: {storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs}
spec:
  drivers:
  - name: ebs.csi.aws.com
    nodeID: n1
    allocatable: {count: 1}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata:
  name: n2
  annotations: {storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs}
spec:
  drivers:
  - name: ebs.csi.aws.com
    nodeID: n2
    allocatable: {count: 1}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteMany]
  storageClassName: ''
  csi: {driver: ebs.csi.aws.com, volumeHandle: vol-2}
  claimRef: {namespace: shop, name: data}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations: {pv.kubernetes.io/bind-completed: 'yes'}
  namespace: shop
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
  storageClassName: ''
  volumeName: data
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata: {name: p, namespace: shop}
spec:
  volumes:
  - name: v
    awsElasticBlockStore: {volumeID: vol-1}
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
  nodeName: n1
status: {phase: Running}
