# Four replicas of two CPUs are granted and one is consumed. A resize to nine was refused.
apiVersion: headroom-k8s.io/v1alpha1
kind: Reservation
metadata:
  name: launch
  generation: 2
spec:
  namespace: shop
  replicas: 9
  ttlSeconds: 300
  requestedAt: "2026-12-25T10:01:00.000000Z"
  requirementsOnly: true
  template:
    spec:
      containers:
        - {name: main, resources: {requests: {cpu: "2"}}}
status:
  observedGeneration: 2
  grant:
    namespace: shop
    replicas: 4
    workload: {kind: Deployment, name: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
          - {name: main, resources: {requests: {cpu: "2"}}}
        volumes:
          - {name: data, persistentVolumeClaim: {claimName: data}}
        resourceClaims:
          - {name: shared, resourceClaimName: shared}
          - {name: own, resourceClaimTemplateName: own}
    volumeClaims:
      - metadata: {name: data}
        spec: {accessModes: [ReadWriteMany]}
    deviceClaims:
      - metadata: {name: shared}
    deviceClaimTemplates:
      - metadata: {name: own}
    expiresAt: "2026-12-25T10:05:00.000000Z"
    baseline: 3
    revision: 5b1f0a52-8c1d-4f7e-9d36-0c2f6a1e7b44/9c1185a5c5e9fc54
    revisionVersion: "1200"
    consumed: 1
    consumedAtPodVersion: "1234"
