# With no clusterName, one release on Karmada's host serves the whole fleet. For a release that serves
# one member, give that member's name in Karmada.
clusterName: ""

# Where the estimator runs, and for whom.
#   member  inside one member cluster
#   host    on Karmada's host cluster, for one member
#   fleet   on Karmada's host cluster, for all members
# If empty, it is "member" with a clusterName, and "fleet" without.
home: ""

# Which objects this release holds. A fleet without controlPlane.kubeconfig needs only "estimator", whose
# Jobs apply the rest. Otherwise install the chart once for each part, with the same values.
#   estimator      the Deployment and what goes with it, in its home
#   control-plane  on the Karmada API server: the estimator's role, its ExternalName Service and,
#                  for a fleet, what Karmada sends to every member
#   member-access  in the member cluster, for home "host": the role and the Reservation resource
#   doctor         on the Karmada API server: a read-only role for `headroom doctor`
part: estimator

# For home "host": name the objects headroom-CLUSTER, so that they can run beside the stock estimator.
# controlPlane.externalName then leads karmada-scheduler to them.
ownName: false

fleet:
  # "direct" reaches each member with its Cluster's Secret, and "proxy" through Karmada's cluster proxy.
  # If empty, it is "proxy", but "direct" where `home: fleet` is given and the parts are installed by hand.
  access: ""
  # For "direct": where the Clusters' Secrets are. The namespaces must exist.
  secretNamespaces: [karmada-cluster]
  # karmada-scheduler's --scheduler-estimator-service-namespace.
  serviceNamespace: karmada-system
  # A Deployment for each NAME: SELECTOR of Clusters, such as {eu: region=eu, rest: region!=eu}.
  # If empty, one serves all.
  shards: {}
  # Replaces workBudget, since all clusters are asked at once and share the cores.
  workBudget: 1s
  # How often to drill the loss of each cluster. 0s turns that off.
  drillInterval: 10m
  # Set this to false if karmada-scheduler runs with CustomizedClusterResourceModeling=false, so that forecasts allow for it.
  resourceModels: true

# The Jobs that prepare the control plane for a fleet, and take that away again.
setup:
  # The Secret with the kubeconfig of Karmada's administrator. If empty, it is found by its name.
  kubeconfig:
    secretName: ""
    key: ""
  # When to run again, which renews the certificate and covers the members that have joined. "" for never.
  schedule: "17 * * * *"

# Have the control plane decide who may use Headroom's own API: `auto` wherever it is read, or `false`.
authorize: auto
# Let an uninstall delete the Reservations. Upgrade with this first.
deleteReservations: false

image:
  # Where you pushed the image that `make image` builds.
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
# Have the member admit pods in a dry run, which covers its webhooks and policies: `auto` where the
# model may be wrong, `true` for every pod, or `false`. This grants the right to create pods, behind a
# policy that denies every create but a dry run. A member before Kubernetes 1.30 gets neither.
dryRunPods: auto
# Extended resources that the member's scheduler leaves to an extender, such as nvidia.com/gpumem.
ignoredResources: []
# More rows for the table of kinds, as in docs/kinds.md. The roles name each row's resource.
kinds: []

# Offer the nodes that a member's autoscaler may add, when free room cannot cover a binding. See docs/growth.md.
growth: true
# Pools that cannot be discovered, or that have had no node yet.
nodePools: []
# How many more nodes a pool without a limit is taken to have.
unlimitedNodes: 20
# Where cluster-autoscaler writes its status.
autoscalerNamespace: kube-system
# Likewise offer the room of pods whose priority is below expendableBelow.
expendableRoom: true
expendableBelow: 0
# A share of each member to keep free, such as 10%.
margin: ""

# Requeue the bindings that Karmada has refused, once they fit. Only home "fleet" gets the right to
# patch bindings, with a policy that confines it to one field. That needs Kubernetes 1.30.
wake: true
# Write each Cluster's summary, so that Karmada's own estimate is never below Headroom's. This grants
# the right to patch clusters/status, which in Karmada amounts to editing the Cluster. Read
# docs/waking.md first: Karmada must stop writing the summary.
publishSummary: false

# For home "fleet": a webhook that checks each of the scheduler's decisions. See docs/check.md.
check:
  enabled: true
  # Move what does not fit under static weights to the other weighted clusters.
  spillStaticWeights: false
  # HOST:PORT at which the Karmada API server reaches the Service's port 8443. Needed only with controlPlane.externalName.
  address: ""
  # The authority of the server's certificate, in PEM. Karmada's own if empty.
  caBundle: ""
  # The secret in the webhook's path. If empty, one is drawn, and kept by upgrades.
  key: ""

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
  # The Secret with the server's certificate. If empty: one that the Jobs or cert-manager write, or else
  # headroom-tls in a member, and karmada-scheduler-estimator-cert on the host.
  secretName: ""
  # Its keys.
  certificateKey: tls.crt
  privateKeyKey: tls.key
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
  # The Secret with a kubeconfig for the Karmada API server. Without it, a fleet's Jobs make one. An
  # estimator for one member then sees no bindings, and no template of a workload that has not reached it.
  kubeconfig:
    secretName: ""
    key: kubeconfig
  # For parts "control-plane" and "doctor": who gets the role. If empty, a new service account with a token.
  subjects: []
  # The host name and port at which karmada-scheduler reaches the Service. A fleet on the host needs none.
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
# Enough for one member of 5,000 nodes and 150,000 pods. For a fleet, see docs/performance.md.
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
