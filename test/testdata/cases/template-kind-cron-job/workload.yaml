# A CronJob's host port is not on the wire.
apiVersion: batch/v1
kind: CronJob
metadata: {name: web, namespace: shop}
spec:
  schedule: 0 0 1 1 *
  jobTemplate:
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
            ports:
            - {containerPort: 80, hostPort: 80}
          restartPolicy: Never
