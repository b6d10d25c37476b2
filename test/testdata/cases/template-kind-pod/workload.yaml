# A Pod's host port is not on the wire.
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  labels: {app: web}
spec:
  containers:
  - name: main
    image: app
    resources:
      requests: {cpu: '1'}
    ports:
    - {containerPort: 80, hostPort: 80}
