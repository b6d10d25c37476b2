apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {kubernetes.io/hostname: n1}
status:
  capacity: {cpu: '10', memory: 16Gi, pods: '110'}
  allocatable: {cpu: '10', memory: 16Gi, pods: '110'}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 1000
preemptionPolicy: Never
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: low}
value: 10
preemptionPolicy: Never
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: shop}
spec:
  hard: {pods: '2'}
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [high]
status:
  hard: {pods: '2'}
  used: {pods: '0'}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: low, namespace: shop}
spec:
  hard: {pods: '1'}
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [low]
status:
  hard: {pods: '1'}
  used: {pods: '0'}
