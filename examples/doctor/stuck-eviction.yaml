# Four replicas are being evicted from west, and east has no room for them.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: east}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: west}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: shop, name: web-deployment, generation: 7}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  replicas: 10
  clusters: [{name: east, replicas: 6}]
  gracefulEvictionTasks:
    - fromCluster: west
      replicas: 4
      reason: TaintUntolerated
      producer: TaintManager
      gracePeriodSeconds: 604800
      creationTimestamp: "2025-03-02T09:30:00Z"
status:
  schedulerObservedGeneration: 5
  conditions:
    - type: Scheduled
      status: "False"
      reason: Unschedulable
      message: east has room for 2 more replicas
      lastTransitionTime: "2025-03-02T09:30:01Z"
