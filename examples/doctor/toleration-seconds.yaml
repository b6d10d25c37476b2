# The policy's author meant to keep new work off a cluster under maintenance.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: east}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: west}
spec:
  taints: [{key: maintenance, effect: NoSchedule}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: shop, name: web}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  placement:
    clusterTolerations:
      - {key: maintenance, operator: Exists, effect: NoSchedule, tolerationSeconds: 0}
