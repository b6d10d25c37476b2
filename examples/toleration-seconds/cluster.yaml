# An untainted node, a spot node, and a node that is due for maintenance.
apiVersion: v1
kind: Node
metadata:
  name: general
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot
spec:
  taints:
  - {key: spot, effect: NoSchedule}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: due
spec:
  taints:
  - {key: maintenance, effect: NoExecute}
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
  nodeName: general
  containers:
  - {name: setup, image: setup}
status:
  phase: Succeeded
