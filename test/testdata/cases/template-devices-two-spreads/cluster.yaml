apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Node
metadata:
  name: n0
  labels: {kubernetes.io/hostname: n0, topology.kubernetes.io/zone: b, rack: x}
status:
  capacity: {cpu: '32', memory: 64Gi, pods: '110'}
  allocatable: {cpu: '32', memory: 64Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {kubernetes.io/hostname: n1, topology.kubernetes.io/zone: a, rack: z}
status:
  capacity: {cpu: '16', memory: 64Gi, pods: '110'}
  allocatable: {cpu: '16', memory: 64Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2, topology.kubernetes.io/zone: b, rack: 'y'}
status:
  capacity: {cpu: '4', memory: 64Gi, pods: '110'}
  allocatable: {cpu: '4', memory: 64Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels: {kubernetes.io/hostname: n3, topology.kubernetes.io/zone: b, rack: 'y'}
status:
  capacity: {cpu: '16', memory: 64Gi, pods: '110'}
  allocatable: {cpu: '16', memory: 64Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n4
  labels: {kubernetes.io/hostname: n4, topology.kubernetes.io/zone: b, rack: z}
status:
  capacity: {cpu: '4', memory: 64Gi, pods: '110'}
  allocatable: {cpu: '4', memory: 64Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: n5
  labels: {kubernetes.io/hostname: n5, topology.kubernetes.io/zone: a, rack: x}
status:
  capacity: {cpu: '8', memory: 64Gi, pods: '110'}
  allocatable: {cpu: '8', memory: 64Gi, pods: '110'}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.example.com}
spec:
  selectors:
  - cel: {expression: device.driver == "gpu.example.com"}
  extendedResourceName: example.com/gpu
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: sn0}
spec:
  driver: gpu.example.com
  pool: {name: n0, generation: 1, resourceSliceCount: 1}
  nodeName: n0
  devices:
  - {name: sn0-0}
  - {name: sn0-1}
  - {name: sn0-2}
  - {name: sn0-3}
  - {name: sn0-4}
  - {name: sn0-5}
  - {name: sn0-6}
  - {name: sn0-7}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: sn1}
spec:
  driver: gpu.example.com
  pool: {name: n1, generation: 1, resourceSliceCount: 1}
  nodeName: n1
  devices:
  - {name: sn1-0}
  - {name: sn1-1}
  - {name: sn1-2}
  - {name: sn1-3}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: sn2}
spec:
  driver: gpu.example.com
  pool: {name: n2, generation: 1, resourceSliceCount: 1}
  nodeName: n2
  devices:
  - {name: sn2-0}
  - {name: sn2-1}
  - {name: sn2-2}
  - {name: sn2-3}
  - {name: sn2-4}
  - {name: sn2-5}
  - {name: sn2-6}
  - {name: sn2-7}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: sn3}
spec:
  driver: gpu.example.com
  pool: {name: n3, generation: 1, resourceSliceCount: 1}
  nodeName: n3
  devices:
  - {name: sn3-0}
  - {name: sn3-1}
  - {name: sn3-2}
  - {name: sn3-3}
  - {name: sn3-4}
  - {name: sn3-5}
  - {name: sn3-6}
  - {name: sn3-7}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: sn4}
spec:
  driver: gpu.example.com
  pool: {name: n4, generation: 1, resourceSliceCount: 1}
  nodeName: n4
  devices:
  - {name: sn4-0}
  - {name: sn4-1}
  - {name: sn4-2}
  - {name: sn4-3}
  - {name: sn4-4}
  - {name: sn4-5}
  - {name: sn4-6}
  - {name: sn4-7}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: sn5}
spec:
  driver: gpu.example.com
  pool: {name: n5, generation: 1, resourceSliceCount: 1}
  nodeName: n5
  devices:
  - {name: sn5-0}
  - {name: sn5-1}
