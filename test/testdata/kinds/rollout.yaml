# Replicas of one revision keep to different nodes.
# fits: 4
# karmada: 1
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: app, namespace: shop}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
      - name: main
        image: app
        resources: {requests: {cpu: "1"}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, matchLabelKeys: [rollouts-pod-template-hash], labelSelector: {matchLabels: {app: app}}}
