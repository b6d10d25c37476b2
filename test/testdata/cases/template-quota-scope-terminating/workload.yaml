# A pod with a deadline is Terminating.
apiVersion: batch/v1
kind: Job
metadata: {name: web, namespace: shop}
spec:
  parallelism: 1
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: main
        image: app
        resources:
          requests: {cpu: '1'}
      activeDeadlineSeconds: 600
      restartPolicy: Never
