# Each of two worker replicas has two hosts: 18 CPUs with the head.
# fits: 2
# karmada: ray-head=1x2 small=2x4
apiVersion: ray.io/v1
kind: RayService
metadata: {name: app, namespace: shop}
spec:
  rayClusterConfig:
    headGroupSpec:
      template:
        spec:
          containers:
          - name: main
            image: app
            resources: {requests: {cpu: "2"}}
    workerGroupSpecs:
    - groupName: small
      replicas: 2
      numOfHosts: 2
      template:
        spec:
          containers:
          - name: main
            image: app
            resources: {requests: {cpu: "4"}}
