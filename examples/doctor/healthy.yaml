# A fleet with nothing to report.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: east}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: west}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: shop, name: web}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference: {dynamicWeight: AvailableReplicas}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: shop, name: web-deployment}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  replicas: 10
  clusters: [{name: east, replicas: 7}, {name: west, replicas: 3}]
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference: {dynamicWeight: AvailableReplicas}
---
apiVersion: v1
kind: Service
metadata: {namespace: karmada-system, name: karmada-scheduler-estimator-west}
spec:
  type: ExternalName
  externalName: estimator.west.example
  ports: [{port: 10352, targetPort: 10352}]
