# Head and worker use the same host port, so they cannot share a node.
# fits: 2
# karmada: ray-head=1x1 small=1x1
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: app, namespace: shop}
spec:
  rayClusterSpec:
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
      replicas: 1
      template:
        spec:
          containers:
          - name: main
            image: app
            resources: {requests: {cpu: "1"}}
            ports: [{containerPort: 80, hostPort: 80}]
