# Two zones of two nodes. The backup zone is cordoned and drained.
apiVersion: v1
kind: Node
metadata:
  name: primary-1
  labels:
    topology.kubernetes.io/zone: primary
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: primary-2
  labels:
    topology.kubernetes.io/zone: primary
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: backup-1
  labels:
    topology.kubernetes.io/zone: backup
spec:
  unschedulable: true
  taints:
  - {key: node.kubernetes.io/unschedulable, effect: NoSchedule}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: backup-2
  labels:
    topology.kubernetes.io/zone: backup
spec:
  unschedulable: true
  taints:
  - {key: node.kubernetes.io/unschedulable, effect: NoSchedule}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
# A finished pod, which takes no room.
apiVersion: v1
kind: Pod
metadata:
  name: setup
  namespace: kube-system
spec:
  nodeName: primary-1
  containers:
  - {name: setup, image: setup}
status:
  phase: Succeeded
