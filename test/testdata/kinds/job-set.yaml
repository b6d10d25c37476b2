# One driver, and two Jobs of two workers each: 10 CPUs.
# fits: 4
# karmada: driver=1x2 workers=2x2
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: app, namespace: shop}
spec:
  replicatedJobs:
  - name: driver
    template:
      spec:
        template:
          spec:
            containers:
            - name: main
              image: app
              resources: {requests: {cpu: "2"}}
  - name: workers
    replicas: 2
    template:
      spec:
        parallelism: 3
        completions: 2
        template:
          spec:
            containers:
            - name: main
              image: app
              resources: {requests: {cpu: "2"}}
