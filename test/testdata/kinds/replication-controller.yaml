# A host port allows one replica a node.
# fits: 4
# karmada: 1
apiVersion: v1
kind: ReplicationController
metadata: {name: app, namespace: shop}
spec:
  replicas: 1
  selector: {app: app}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
      - name: main
        image: app
        resources: {requests: {cpu: "1"}}
        ports: [{containerPort: 80, hostPort: 80}]
