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
