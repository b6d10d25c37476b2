# Weights of 1:1. web-v1 was scheduled before west became unreachable, and web-v2 after.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: east}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: west}
spec:
  taints: [{key: cluster.karmada.io/unreachable, effect: NoSchedule}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: shop, name: web}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: ReplicaSet}]
  placement:
    clusterTolerations:
      - {key: cluster.karmada.io/not-ready, operator: Exists, effect: NoExecute}
      - {key: cluster.karmada.io/unreachable, operator: Exists, effect: NoExecute}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
          - {targetCluster: {clusterNames: [east]}, weight: 1}
          - {targetCluster: {clusterNames: [west]}, weight: 1}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: shop, name: web-v1-replicaset}
spec:
  resource: {apiVersion: apps/v1, kind: ReplicaSet, namespace: shop, name: web-v1}
  replicas: 10
  clusters: [{name: east, replicas: 5}, {name: west, replicas: 5}]
  placement:
    clusterTolerations:
      - {key: cluster.karmada.io/not-ready, operator: Exists, effect: NoExecute}
      - {key: cluster.karmada.io/unreachable, operator: Exists, effect: NoExecute}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
          - {targetCluster: {clusterNames: [east]}, weight: 1}
          - {targetCluster: {clusterNames: [west]}, weight: 1}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: shop, name: web-v2-replicaset}
spec:
  resource: {apiVersion: apps/v1, kind: ReplicaSet, namespace: shop, name: web-v2}
  replicas: 10
  clusters: [{name: east, replicas: 10}]
  placement:
    clusterTolerations:
      - {key: cluster.karmada.io/not-ready, operator: Exists, effect: NoExecute}
      - {key: cluster.karmada.io/unreachable, operator: Exists, effect: NoExecute}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
          - {targetCluster: {clusterNames: [east]}, weight: 1}
          - {targetCluster: {clusterNames: [west]}, weight: 1}
