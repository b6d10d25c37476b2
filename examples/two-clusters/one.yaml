# 100 CPUs under taint1, and 100 under taint2.
apiVersion: v1
kind: Node
metadata:
  name: taint1-a
spec:
  taints:
  - {key: taint1, effect: NoSchedule}
status:
  allocatable: {cpu: "50", memory: 200Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: taint1-b
spec:
  taints:
  - {key: taint1, effect: NoSchedule}
status:
  allocatable: {cpu: "50", memory: 200Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: taint2-a
spec:
  taints:
  - {key: taint2, effect: NoSchedule}
status:
  allocatable: {cpu: "50", memory: 200Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: taint2-b
spec:
  taints:
  - {key: taint2, effect: NoSchedule}
status:
  allocatable: {cpu: "50", memory: 200Gi, pods: "110"}
---
# A finished pod, which takes no room.
apiVersion: v1
kind: Pod
metadata:
  name: setup
  namespace: kube-system
spec:
  nodeName: taint1-a
  containers:
  - {name: setup, image: setup}
status:
  phase: Succeeded
