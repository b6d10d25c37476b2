# Two zones of one node, and four replicas of hard-spread.yaml that run on them.
apiVersion: v1
kind: Node
metadata:
  name: primary-1
  labels: {topology.kubernetes.io/zone: primary}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: backup-1
  labels: {topology.kubernetes.io/zone: backup}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: v1
kind: PodList
items:
- metadata:
    name: web-v1-a
    labels: &labels {app: web, pod-template-hash: v1}
    ownerReferences: &owner [{apiVersion: apps/v1, kind: ReplicaSet, name: web-v1, controller: true}]
  spec:
    nodeName: primary-1
    containers: &containers [{name: main, image: web, resources: {requests: {cpu: "1", memory: 1Gi}}}]
    topologySpreadConstraints: &spread
    - topologyKey: topology.kubernetes.io/zone
      maxSkew: 1
      whenUnsatisfiable: DoNotSchedule
      labelSelector: {matchLabels: {app: web}}
- metadata: {name: web-v1-b, labels: *labels, ownerReferences: *owner}
  spec: {nodeName: primary-1, containers: *containers, topologySpreadConstraints: *spread}
- metadata: {name: web-v1-c, labels: *labels, ownerReferences: *owner}
  spec: {nodeName: backup-1, containers: *containers, topologySpreadConstraints: *spread}
- metadata: {name: web-v1-d, labels: *labels, ownerReferences: *owner}
  spec: {nodeName: backup-1, containers: *containers, topologySpreadConstraints: *spread}
