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
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: shop}
spec:
  hard: {fast.storageclass.storage.k8s.io/requests.storage: 25Gi, slow.storageclass.storage.k8s.io/requests.storage: 1Gi}
status:
  hard: {fast.storageclass.storage.k8s.io/requests.storage: 25Gi, slow.storageclass.storage.k8s.io/requests.storage: 1Gi}
  used: {fast.storageclass.storage.k8s.io/requests.storage: '0', slow.storageclass.storage.k8s.io/requests.storage: '0'}
