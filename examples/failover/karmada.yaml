# What the control plane has of web.yaml: 15 replicas in each cluster, by static weights.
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
metadata: {name: web-deployment}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, name: web}
  replicas: 30
  replicaRequirements:
    resourceRequest: {cpu: "1", memory: 1Gi}
  clusters:
  - {name: east, replicas: 15}
  - {name: west, replicas: 15}
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
        - {targetCluster: {clusterNames: [east]}, weight: 1}
        - {targetCluster: {clusterNames: [west]}, weight: 1}
