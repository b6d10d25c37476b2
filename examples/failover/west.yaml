# 32 CPUs, 8 of them taken.
apiVersion: v1
kind: Node
metadata:
  name: west-1
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: west-2
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata:
  name: database
  namespace: default
spec:
  nodeName: west-1
  containers:
  - name: main
    image: database
    resources:
      requests: {cpu: "8", memory: 16Gi}
status:
  phase: Running
