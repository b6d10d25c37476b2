# The head's host port allows one cluster a node.
# fits: 4
# karmada: ray-head=1x1 small=2x1
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: app, namespace: shop}
spec:
  headGroupSpec:
    template:
      spec:
        containers:
        - name: main
          image: app
          resources: {requests: {cpu: "1"}}
          ports: [{containerPort: 80, hostPort: 80}]
  workerGroupSpecs:
  - groupName: small
    replicas: 2
    template:
      spec:
        containers:
        - name: main
          image: app
          resources: {requests: {cpu: "1"}}
