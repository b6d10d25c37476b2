# A Job's pods repel each other by the label that its controller adds.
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
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels: {batch.kubernetes.io/job-name: web}
            topologyKey: kubernetes.io/hostname
      restartPolicy: Never
