# A kind that the table lacks has its pod at the usual place.
# fits: 4
# karmada: 1
apiVersion: kubeflow.org/v1
kind: Notebook
metadata: {name: app, namespace: shop}
spec:
  template:
    spec:
      containers:
      - name: main
        image: app
        resources: {requests: {cpu: "1"}}
        ports: [{containerPort: 80, hostPort: 80}]
