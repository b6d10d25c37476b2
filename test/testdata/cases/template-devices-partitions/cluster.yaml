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
metadata: {name: cs}
spec:
  driver: gpu.example.com
  pool: {name: n1, generation: 1, resourceSliceCount: 2}
  sharedCounters:
  - name: g
    counters:
      m: {value: '40'}
  nodeName: n1
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a}
spec:
  driver: gpu.example.com
  pool: {name: n1, generation: 1, resourceSliceCount: 2}
  nodeName: n1
  devices:
  - name: m0
    consumesCounters:
    - counterSet: g
      counters:
        m: {value: '20'}
  - name: m1
    consumesCounters:
    - counterSet: g
      counters:
        m: {value: '10'}
  - name: m2
    consumesCounters:
    - counterSet: g
      counters:
        m: {value: '10'}
  - name: m3
    consumesCounters:
    - counterSet: g
      counters:
        m: {value: '10'}
  - name: m4
    consumesCounters:
    - counterSet: g
      counters:
        m: {value: '10'}
  - name: m5
    consumesCounters:
    - counterSet: g
      counters:
        m: {value: '40'}
