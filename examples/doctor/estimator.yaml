# east has ten nodes with 7 free CPUs each, which its models round down to 4.
# west's estimator has a Service of a type that the scheduler does not follow.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: east}
spec:
  resourceModels:
    - {grade: 0, ranges: [{name: cpu, min: "0", max: "4"}, {name: memory, min: "0", max: 32Gi}]}
    - {grade: 1, ranges: [{name: cpu, min: "4", max: "8"}, {name: memory, min: 32Gi, max: 64Gi}]}
    - grade: 2
      ranges:
        - {name: cpu, min: "8", max: "9223372036854775807"}
        - {name: memory, min: 64Gi, max: "9223372036854775807"}
status:
  kubernetesVersion: v1.34.3
  resourceSummary:
    allocatable: {cpu: "80", memory: 640Gi, pods: "1100", nvidia.com/gpu: "8"}
    allocated: {cpu: "10", memory: 40Gi, pods: "50"}
    allocatableModelings: [{grade: 0, count: 0}, {grade: 1, count: 10}, {grade: 2, count: 0}]
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: west}
---
apiVersion: v1
kind: Service
metadata: {namespace: karmada-system, name: karmada-scheduler-estimator-west}
spec:
  type: ClusterIP
  ports: [{port: 10352, targetPort: grpc}]
