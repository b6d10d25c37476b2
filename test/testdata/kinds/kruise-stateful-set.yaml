# It is not apps/v1's StatefulSet, and it mounts a claim of its own.
# fits: 4
# karmada: 1
apiVersion: apps.kruise.io/v1beta1
kind: StatefulSet
metadata: {name: app, namespace: shop}
spec:
  replicas: 1
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  template:
    spec:
      containers:
      - name: main
        image: app
        resources: {requests: {cpu: "1"}}
        ports: [{containerPort: 80, hostPort: 80}]
        volumeMounts: [{name: data, mountPath: /data}]
