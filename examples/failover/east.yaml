# 48 CPUs, all free.
apiVersion: v1
kind: Node
metadata:
  name: east-1
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: east-2
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: east-3
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
# A finished pod, which takes no room.
apiVersion: v1
kind: Pod
metadata:
  name: setup
  namespace: kube-system
spec:
  nodeName: east-1
  containers:
  - {name: setup, image: setup}
status:
  phase: Succeeded
