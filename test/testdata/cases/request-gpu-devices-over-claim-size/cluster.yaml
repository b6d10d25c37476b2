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
kind: DeviceClass
metadata: {name: nic.example.com}
spec:
  selectors:
  - cel: {expression: device.driver == "nic.example.com"}
  extendedResourceName: example.com/nic
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a}
spec:
  driver: gpu.example.com
  pool: {name: n1, generation: 1, resourceSliceCount: 1}
  nodeName: n1
  devices:
  - {name: a-0}
  - {name: a-1}
  - {name: a-2}
  - {name: a-3}
  - {name: a-4}
  - {name: a-5}
  - {name: a-6}
  - {name: a-7}
  - {name: a-8}
  - {name: a-9}
  - {name: a-10}
  - {name: a-11}
  - {name: a-12}
  - {name: a-13}
  - {name: a-14}
  - {name: a-15}
  - {name: a-16}
  - {name: a-17}
  - {name: a-18}
  - {name: a-19}
  - {name: a-20}
  - {name: a-21}
  - {name: a-22}
  - {name: a-23}
  - {name: a-24}
  - {name: a-25}
  - {name: a-26}
  - {name: a-27}
  - {name: a-28}
  - {name: a-29}
  - {name: a-30}
  - {name: a-31}
  - {name: a-32}
  - {name: a-33}
  - {name: a-34}
  - {name: a-35}
  - {name: a-36}
  - {name: a-37}
  - {name: a-38}
  - {name: a-39}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: b}
spec:
  driver: nic.example.com
  pool: {name: n1, generation: 1, resourceSliceCount: 1}
  nodeName: n1
  devices:
  - {name: b-0}
  - {name: b-1}
  - {name: b-2}
  - {name: b-3}
  - {name: b-4}
  - {name: b-5}
  - {name: b-6}
  - {name: b-7}
  - {name: b-8}
  - {name: b-9}
  - {name: b-10}
  - {name: b-11}
  - {name: b-12}
  - {name: b-13}
  - {name: b-14}
  - {name: b-15}
  - {name: b-16}
  - {name: b-17}
  - {name: b-18}
  - {name: b-19}
  - {name: b-20}
  - {name: b-21}
  - {name: b-22}
  - {name: b-23}
  - {name: b-24}
  - {name: b-25}
  - {name: b-26}
  - {name: b-27}
  - {name: b-28}
  - {name: b-29}
  - {name: b-30}
  - {name: b-31}
  - {name: b-32}
  - {name: b-33}
  - {name: b-34}
  - {name: b-35}
  - {name: b-36}
  - {name: b-37}
  - {name: b-38}
  - {name: b-39}
