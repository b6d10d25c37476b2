# Where the kinds that are read as JSON keep their pods. docs/kinds.md describes the fields, and
# operators.go has what controllers add.

- kind: ReplicationController
  resource: replicationcontrollers
  replicas: /spec/replicas
  spreadByDefault: true
  podSets:
    - template: [/spec/template]

- group: apps
  kind: DaemonSet
  resource: daemonsets
  perNode: true
  revisionLabel: controller-revision-hash
  podSets:
    - template: [/spec/template]

- group: argoproj.io
  kind: Rollout
  resource: rollouts
  replicas: /spec/replicas
  spreadByDefault: true
  revisionLabel: rollouts-pod-template-hash
  templateOf: /spec/workloadRef
  podSets:
    - template: [/spec/template]

- group: apps.kruise.io
  kind: CloneSet
  resource: clonesets
  replicas: /spec/replicas
  revisionLabel: controller-revision-hash
  podSets: &kruise
    - template: [/spec/template]
      claims: /spec/volumeClaimTemplates

- group: apps.kruise.io
  kind: StatefulSet
  resource: statefulsets
  replicas: /spec/replicas
  revisionLabel: controller-revision-hash
  podSets: *kruise

- group: leaderworkerset.x-k8s.io
  kind: LeaderWorkerSet
  resource: leaderworkersets
  replicas: /spec/replicas
  spreadByDefault: true
  notModelled:
    - /metadata/annotations/leaderworkerset.sigs.k8s.io~1exclusive-topology
    - /metadata/annotations/leaderworkerset.sigs.k8s.io~1subgroup-exclusive-topology
  root: /spec/leaderWorkerTemplate
  podSets:
    - name: leader
      template: [/leaderTemplate, /workerTemplate]
      claims: /volumeClaimTemplates
      labels: {leaderworkerset.sigs.k8s.io/name: $(workload), leaderworkerset.sigs.k8s.io/worker-index: "0"}
    - name: worker
      template: [/workerTemplate]
      claims: /volumeClaimTemplates
      count: [{path: /size, default: 1, less: 1}]
      labels: {leaderworkerset.sigs.k8s.io/name: $(workload), leaderworkerset.sigs.k8s.io/worker-index: "1"}

- group: jobset.x-k8s.io
  kind: JobSet
  resource: jobsets
  suspended: &suspend
    - {path: /spec/suspend, is: ["true"]}
  finished:
    - {conditions: [Completed, Failed]}
    - {path: /status/terminalState, is: [Completed, Failed]}
  notModelled:
    - /metadata/annotations/alpha.jobset.sigs.k8s.io~1exclusive-topology
    - /spec/replicatedJobs/*/template/metadata/annotations/alpha.jobset.sigs.k8s.io~1exclusive-topology
    - /spec/volumeClaimPolicies
  podSets:
    - each: /spec/replicatedJobs
      name: job
      nameFrom: /name
      template: [/template/spec/template]
      dependsOn: /dependsOn
      count:
        - {path: /replicas, default: 1}
        - {path: /template/spec/parallelism, default: 1, atMost: /template/spec/completions}
      labels: {jobset.sigs.k8s.io/jobset-name: $(workload), jobset.sigs.k8s.io/replicatedjob-name: $(set)}

- group: ray.io
  kind: RayCluster
  resource: rayclusters
  suspended: *suspend
  root: /spec
  podSets: &ray
    - name: ray-head
      template: [/headGroupSpec/template]
      labels: {ray.io/cluster: $(workload), ray.io/node-type: head, ray.io/group: headgroup, ray.io/is-ray-node: "yes"}
    - each: /workerGroupSpecs
      name: worker
      nameFrom: /groupName
      template: [/template]
      count:
        - {path: /replicas, default: 0, atLeast: /minReplicas, atMost: /maxReplicas}
        - {path: /numOfHosts, default: 1}
      suspended:
        - {path: /suspend, is: ["true"]}
      labels: {ray.io/cluster: $(workload), ray.io/node-type: worker, ray.io/group: $(set), ray.io/is-ray-node: "yes"}

- group: ray.io
  kind: RayJob
  resource: rayjobs
  suspended: *suspend
  finished:
    - {path: /status/jobDeploymentStatus, is: [Complete, Failed, ValidationFailed]}
    - {path: /status/jobStatus, is: [SUCCEEDED, FAILED, STOPPED]}
  root: /spec/rayClusterSpec
  podSets: *ray

- group: ray.io
  kind: RayService
  resource: rayservices
  suspended: *suspend
  dividedByPods: true
  root: /spec/rayClusterConfig
  podSets: *ray

- group: kubeflow.org
  kind: PyTorchJob
  resource: pytorchjobs
  suspended: &kubeflow-suspend
    - {path: /spec/runPolicy/suspend, is: ["true"]}
  finished: &kubeflow-finished
    - {conditions: [Succeeded, Failed]}
  podSets:
    - each: /spec/pytorchReplicaSpecs
      template: [/template]
      count: [{path: /replicas, default: 1}]
      labels: &kubeflow-labels {training.kubeflow.org/job-name: $(workload), training.kubeflow.org/replica-type: $(set)}

- group: kubeflow.org
  kind: TFJob
  resource: tfjobs
  suspended: *kubeflow-suspend
  finished: *kubeflow-finished
  podSets:
    - each: /spec/tfReplicaSpecs
      template: [/template]
      count: [{path: /replicas, default: 1}]
      labels: *kubeflow-labels

- group: kubeflow.org
  kind: MPIJob
  resource: mpijobs
  suspended: *kubeflow-suspend
  finished: *kubeflow-finished
  root: /spec/mpiReplicaSpecs
  podSets:
    - name: launcher
      template: [/Launcher/template]
      count: [{path: /Launcher/replicas, default: 1}]
      labels: &mpi-labels {training.kubeflow.org/job-name: $(workload), training.kubeflow.org/job-role: $(set)}
    - name: worker
      template: [/Worker/template]
      count: [{path: /Worker/replicas, default: 0}]
      labels: *mpi-labels

- group: batch.volcano.sh
  kind: Job
  resource: jobs
  finished:
    - {path: /status/state/phase, is: [Completing, Completed, Failed, Terminating, Terminated, Aborting, Aborted]}
  notModelled: [/spec/volumes/*/volumeClaim]
  podSets:
    - each: /spec/tasks
      name: task
      nameFrom: /name
      template: [/template]
      count: [{path: /replicas, default: 0}]
      labels: {volcano.sh/job-name: $(workload), volcano.sh/task-spec: $(set)}

# The operators of these two build the pods themselves, so Karmada's components stand for them.
- group: flink.apache.org
  kind: FlinkDeployment
  resource: flinkdeployments
  suspended:
    - {path: /spec/job/state, is: [suspended]}
  finished:
    - {path: /status/jobStatus/state, is: [FINISHED, FAILED, CANCELED]}

- group: sparkoperator.k8s.io
  kind: SparkApplication
  resource: sparkapplications
  suspended: *suspend
  finished:
    - {path: /status/applicationState/state, is: [COMPLETED, FAILED, SUBMISSION_FAILED]}
