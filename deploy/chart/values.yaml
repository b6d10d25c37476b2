# The member cluster's name in Karmada. Required.
clusterName: ""

# Where the estimator runs: inside the "member" cluster, or on Karmada's "host" cluster under the
# stock estimator's names.
home: member

# Which objects this release holds. Install the chart once for each part, with the same values.
#   estimator      the Deployment and what goes with it, in its home
#   control-plane  on the Karmada API server: a read-only role and, for home "member", the
#                  ExternalName Service
#   member-access  in the member cluster, for home "host": the role and the Reservation resource
part: estimator

image:
  # Where you pushed the image that deploy/Dockerfile builds.
  repository: headroom
  # The chart's appVersion if empty. A digest replaces the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# What the estimator takes into account. Turning one off also drops its permissions.
templates: true
quota: true
holds: [member, bindings, assumed, reservations]
# Have the member admit each pod in a dry run, which covers its webhooks and policies. This grants
# the right to create pods, and a policy that denies every create but a dry run. It needs
# Kubernetes 1.30.
dryRunPods: false
# Extended resources that the member's scheduler leaves to an extender, such as nvidia.com/gpumem.
ignoredResources: []
# More rows for the table of kinds, as in docs/kinds.md. The roles name each row's resource.
kinds: []

holdTTL: 5m
# How long after a workload's creation its claims and affinity partners may still be on their way. 0s turns that off.
arrivalGrace: 1m
maxStaleness: 2m
workBudget: 250ms
# How long a terminating pod keeps serving while its Service forgets it.
shutdownDelaySeconds: 5
logging:
  format: text
  verbosity: 0
extraArgs: []
extraEnv: []

tls:
  # Without TLS, anyone who reaches the port can ask, and nobody can reserve.
  enabled: true
  # A Secret with tls.crt, tls.key and ca.crt. If empty: headroom-tls in the member, and the stock
  # karmada-scheduler-estimator-cert on the host, or there NAME-tls with cert-manager.
  secretName: ""
  # The authority that signs clients' certificates.
  clientCA:
    # The server's Secret if empty.
    secretName: ""
    key: ca.crt
  # Have cert-manager write the server's Secret.
  certManager:
    enabled: false
    issuerRef: {}
    # The Service's names and controlPlane.externalName are always included.
    dnsNames: []
    ipAddresses: []

member:
  # For home "host": the Secret with the member's kubeconfig. Both default to the stock
  # CLUSTER-kubeconfig.
  kubeconfig:
    secretName: ""
    key: ""
  # For part "member-access": who gets the role. If empty, a new service account with a token.
  subjects: []

controlPlane:
  # The Secret with a kubeconfig for the Karmada API server. Without it the estimator sees no
  # bindings, and no template of a workload that has not reached the member.
  kubeconfig:
    secretName: ""
    key: kubeconfig
  # For part "control-plane": who gets the role. If empty, a new service account with a token.
  subjects: []
  # For home "member": the host name and port at which karmada-scheduler reaches the Service.
  externalName: ""
  externalPort: 10352

service:
  # Inside a member, karmada-scheduler usually needs LoadBalancer or NodePort.
  type: ClusterIP
  nodePort: 0
  loadBalancerSourceRanges: []
  annotations: {}

replicas: 2
disruptionBudget:
  enabled: true
# Enough for 5,000 nodes and 150,000 pods: see docs/performance.md.
resources:
  requests:
    cpu: 100m
    memory: 320Mi
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers for each port. An empty list allows everyone.
  grpcFrom: []
  metricsFrom: []

monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  # The rules and the dashboard cover every estimator that a Prometheus scrapes: enable them in one
  # release only.
  rules:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
