apiVersion: v1
items:
- apiVersion: cluster.karmada.io/v1alpha1
  kind: Cluster
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"cluster.karmada.io/v1alpha1","kind":"Cluster","metadata":{"annotations":{},"name":"m1"},"spec":{"apiEndpoint":"https://127.0.0.1:28611","id":"m1","secretRef":{"name":"m1","namespace":"karmada-cluster"},"syncMode":"Push"}}
    creationTimestamp: "2027-01-02T07:32:42Z"
    finalizers:
    - karmada.io/cluster-controller
    generation: 3
    name: m1
    resourceVersion: "1981"
    uid: 8b625061-fb1c-4f36-aa0f-59fbe4392a21
  spec:
    id: m1
    resourceModels:
    - grade: 0
      ranges:
      - max: "1"
        min: "0"
        name: cpu
      - max: 4Gi
        min: "0"
        name: memory
    - grade: 1
      ranges:
      - max: "2"
        min: "1"
        name: cpu
      - max: 16Gi
        min: 4Gi
        name: memory
    - grade: 2
      ranges:
      - max: "4"
        min: "2"
        name: cpu
      - max: 32Gi
        min: 16Gi
        name: memory
    - grade: 3
      ranges:
      - max: "8"
        min: "4"
        name: cpu
      - max: 64Gi
        min: 32Gi
        name: memory
    - grade: 4
      ranges:
      - max: "16"
        min: "8"
        name: cpu
      - max: 128Gi
        min: 64Gi
        name: memory
    - grade: 5
      ranges:
      - max: "32"
        min: "16"
        name: cpu
      - max: 256Gi
        min: 128Gi
        name: memory
    - grade: 6
      ranges:
      - max: "64"
        min: "32"
        name: cpu
      - max: 512Gi
        min: 256Gi
        name: memory
    - grade: 7
      ranges:
      - max: "128"
        min: "64"
        name: cpu
      - max: 1Ti
        min: 512Gi
        name: memory
    - grade: 8
      ranges:
      - max: "9223372036854775807"
        min: "128"
        name: cpu
      - max: "9223372036854775807"
        min: 1Ti
        name: memory
    secretRef:
      name: m1
      namespace: karmada-cluster
    syncMode: Push
  status:
    apiEnablements:
    - groupVersion: admissionregistration.k8s.io/v1
      resources:
      - kind: MutatingAdmissionPolicy
        name: mutatingadmissionpolicies
      - kind: MutatingAdmissionPolicyBinding
        name: mutatingadmissionpolicybindings
      - kind: MutatingWebhookConfiguration
        name: mutatingwebhookconfigurations
      - kind: ValidatingAdmissionPolicy
        name: validatingadmissionpolicies
      - kind: ValidatingAdmissionPolicyBinding
        name: validatingadmissionpolicybindings
      - kind: ValidatingWebhookConfiguration
        name: validatingwebhookconfigurations
    - groupVersion: apiextensions.k8s.io/v1
      resources:
      - kind: CustomResourceDefinition
        name: customresourcedefinitions
    - groupVersion: apiregistration.k8s.io/v1
      resources:
      - kind: APIService
        name: apiservices
    - groupVersion: apps/v1
      resources:
      - kind: ControllerRevision
        name: controllerrevisions
      - kind: DaemonSet
        name: daemonsets
      - kind: Deployment
        name: deployments
      - kind: ReplicaSet
        name: replicasets
      - kind: StatefulSet
        name: statefulsets
    - groupVersion: authentication.k8s.io/v1
      resources:
      - kind: SelfSubjectReview
        name: selfsubjectreviews
      - kind: TokenReview
        name: tokenreviews
    - groupVersion: authorization.k8s.io/v1
      resources:
      - kind: LocalSubjectAccessReview
        name: localsubjectaccessreviews
      - kind: SelfSubjectAccessReview
        name: selfsubjectaccessreviews
      - kind: SelfSubjectRulesReview
        name: selfsubjectrulesreviews
      - kind: SubjectAccessReview
        name: subjectaccessreviews
    - groupVersion: autoscaling/v1
      resources:
      - kind: HorizontalPodAutoscaler
        name: horizontalpodautoscalers
    - groupVersion: autoscaling/v2
      resources:
      - kind: HorizontalPodAutoscaler
        name: horizontalpodautoscalers
    - groupVersion: batch/v1
      resources:
      - kind: CronJob
        name: cronjobs
      - kind: Job
        name: jobs
    - groupVersion: certificates.k8s.io/v1
      resources:
      - kind: CertificateSigningRequest
        name: certificatesigningrequests
      - kind: ClusterTrustBundle
        name: clustertrustbundles
      - kind: PodCertificateRequest
        name: podcertificaterequests
    - groupVersion: coordination.k8s.io/v1
      resources:
      - kind: Lease
        name: leases
    - groupVersion: discovery.k8s.io/v1
      resources:
      - kind: EndpointSlice
        name: endpointslices
    - groupVersion: events.k8s.io/v1
      resources:
      - kind: Event
        name: events
    - groupVersion: flowcontrol.apiserver.k8s.io/v1
      resources:
      - kind: FlowSchema
        name: flowschemas
      - kind: PriorityLevelConfiguration
        name: prioritylevelconfigurations
    - groupVersion: headroom-k8s.io/v1alpha1
      resources:
      - kind: Reservation
        name: reservations
    - groupVersion: networking.k8s.io/v1
      resources:
      - kind: IngressClass
        name: ingressclasses
      - kind: Ingress
        name: ingresses
      - kind: IPAddress
        name: ipaddresses
      - kind: NetworkPolicy
        name: networkpolicies
      - kind: ServiceCIDR
        name: servicecidrs
    - groupVersion: node.k8s.io/v1
      resources:
      - kind: RuntimeClass
        name: runtimeclasses
    - groupVersion: policy/v1
      resources:
      - kind: PodDisruptionBudget
        name: poddisruptionbudgets
    - groupVersion: rbac.authorization.k8s.io/v1
      resources:
      - kind: ClusterRoleBinding
        name: clusterrolebindings
      - kind: ClusterRole
        name: clusterroles
      - kind: RoleBinding
        name: rolebindings
      - kind: Role
        name: roles
    - groupVersion: resource.k8s.io/v1
      resources:
      - kind: DeviceClass
        name: deviceclasses
      - kind: DeviceTaintRule
        name: devicetaintrules
      - kind: ResourceClaim
        name: resourceclaims
      - kind: ResourceClaimTemplate
        name: resourceclaimtemplates
      - kind: ResourceSlice
        name: resourceslices
    - groupVersion: scheduling.k8s.io/v1
      resources:
      - kind: PriorityClass
        name: priorityclasses
    - groupVersion: storage.k8s.io/v1
      resources:
      - kind: CSIDriver
        name: csidrivers
      - kind: CSINode
        name: csinodes
      - kind: CSIStorageCapacity
        name: csistoragecapacities
      - kind: StorageClass
        name: storageclasses
      - kind: VolumeAttachment
        name: volumeattachments
      - kind: VolumeAttributesClass
        name: volumeattributesclasses
    - groupVersion: storagemigration.k8s.io/v1
      resources:
      - kind: StorageVersionMigration
        name: storageversionmigrations
    - groupVersion: v1
      resources:
      - kind: Binding
        name: bindings
      - kind: ComponentStatus
        name: componentstatuses
      - kind: ConfigMap
        name: configmaps
      - kind: Endpoints
        name: endpoints
      - kind: Event
        name: events
      - kind: LimitRange
        name: limitranges
      - kind: Namespace
        name: namespaces
      - kind: Node
        name: nodes
      - kind: PersistentVolumeClaim
        name: persistentvolumeclaims
      - kind: PersistentVolume
        name: persistentvolumes
      - kind: Pod
        name: pods
      - kind: PodTemplate
        name: podtemplates
      - kind: ReplicationController
        name: replicationcontrollers
      - kind: ResourceQuota
        name: resourcequotas
      - kind: Secret
        name: secrets
      - kind: ServiceAccount
        name: serviceaccounts
      - kind: Service
        name: services
    conditions:
    - lastTransitionTime: "2027-01-02T07:32:44Z"
      message: collected complete APIEnablements from the cluster
      reason: Complete
      status: "True"
      type: CompleteAPIEnablements
    - lastTransitionTime: "2027-01-02T07:32:44Z"
      message: cluster is healthy and ready to accept workloads
      reason: ClusterReady
      status: "True"
      type: Ready
    kubernetesVersion: v0.0.0-master+$Format:%H$
    nodeSummary:
      readyNum: 6
      totalNum: 6
    resourceSummary:
      allocatable:
        cpu: "60"
        memory: 384Gi
        pods: "660"
      allocatableModelings:
      - count: 0
        grade: 0
      - count: 0
        grade: 1
      - count: 0
        grade: 2
      - count: 4
        grade: 3
      - count: 2
        grade: 4
      - count: 0
        grade: 5
      - count: 0
        grade: 6
      - count: 0
        grade: 7
      - count: 0
        grade: 8
      allocated:
        cpu: 5500m
        memory: 1408Mi
        pods: "11"
- apiVersion: cluster.karmada.io/v1alpha1
  kind: Cluster
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"cluster.karmada.io/v1alpha1","kind":"Cluster","metadata":{"annotations":{},"name":"m2"},"spec":{"apiEndpoint":"https://127.0.0.1:28612","id":"m2","secretRef":{"name":"m2","namespace":"karmada-cluster"},"syncMode":"Push"}}
    creationTimestamp: "2027-01-02T07:32:43Z"
    finalizers:
    - karmada.io/cluster-controller
    generation: 3
    name: m2
    resourceVersion: "1982"
    uid: 3b01d5a4-d272-4847-9ae6-9b76a17529a7
  spec:
    id: m2
    resourceModels:
    - grade: 0
      ranges:
      - max: "1"
        min: "0"
        name: cpu
      - max: 4Gi
        min: "0"
        name: memory
    - grade: 1
      ranges:
      - max: "2"
        min: "1"
        name: cpu
      - max: 16Gi
        min: 4Gi
        name: memory
    - grade: 2
      ranges:
      - max: "4"
        min: "2"
        name: cpu
      - max: 32Gi
        min: 16Gi
        name: memory
    - grade: 3
      ranges:
      - max: "8"
        min: "4"
        name: cpu
      - max: 64Gi
        min: 32Gi
        name: memory
    - grade: 4
      ranges:
      - max: "16"
        min: "8"
        name: cpu
      - max: 128Gi
        min: 64Gi
        name: memory
    - grade: 5
      ranges:
      - max: "32"
        min: "16"
        name: cpu
      - max: 256Gi
        min: 128Gi
        name: memory
    - grade: 6
      ranges:
      - max: "64"
        min: "32"
        name: cpu
      - max: 512Gi
        min: 256Gi
        name: memory
    - grade: 7
      ranges:
      - max: "128"
        min: "64"
        name: cpu
      - max: 1Ti
        min: 512Gi
        name: memory
    - grade: 8
      ranges:
      - max: "9223372036854775807"
        min: "128"
        name: cpu
      - max: "9223372036854775807"
        min: 1Ti
        name: memory
    secretRef:
      name: m2
      namespace: karmada-cluster
    syncMode: Push
  status:
    apiEnablements:
    - groupVersion: admissionregistration.k8s.io/v1
      resources:
      - kind: MutatingAdmissionPolicy
        name: mutatingadmissionpolicies
      - kind: MutatingAdmissionPolicyBinding
        name: mutatingadmissionpolicybindings
      - kind: MutatingWebhookConfiguration
        name: mutatingwebhookconfigurations
      - kind: ValidatingAdmissionPolicy
        name: validatingadmissionpolicies
      - kind: ValidatingAdmissionPolicyBinding
        name: validatingadmissionpolicybindings
      - kind: ValidatingWebhookConfiguration
        name: validatingwebhookconfigurations
    - groupVersion: apiextensions.k8s.io/v1
      resources:
      - kind: CustomResourceDefinition
        name: customresourcedefinitions
    - groupVersion: apiregistration.k8s.io/v1
      resources:
      - kind: APIService
        name: apiservices
    - groupVersion: apps/v1
      resources:
      - kind: ControllerRevision
        name: controllerrevisions
      - kind: DaemonSet
        name: daemonsets
      - kind: Deployment
        name: deployments
      - kind: ReplicaSet
        name: replicasets
      - kind: StatefulSet
        name: statefulsets
    - groupVersion: authentication.k8s.io/v1
      resources:
      - kind: SelfSubjectReview
        name: selfsubjectreviews
      - kind: TokenReview
        name: tokenreviews
    - groupVersion: authorization.k8s.io/v1
      resources:
      - kind: LocalSubjectAccessReview
        name: localsubjectaccessreviews
      - kind: SelfSubjectAccessReview
        name: selfsubjectaccessreviews
      - kind: SelfSubjectRulesReview
        name: selfsubjectrulesreviews
      - kind: SubjectAccessReview
        name: subjectaccessreviews
    - groupVersion: autoscaling/v1
      resources:
      - kind: HorizontalPodAutoscaler
        name: horizontalpodautoscalers
    - groupVersion: autoscaling/v2
      resources:
      - kind: HorizontalPodAutoscaler
        name: horizontalpodautoscalers
    - groupVersion: batch/v1
      resources:
      - kind: CronJob
        name: cronjobs
      - kind: Job
        name: jobs
    - groupVersion: certificates.k8s.io/v1
      resources:
      - kind: CertificateSigningRequest
        name: certificatesigningrequests
      - kind: ClusterTrustBundle
        name: clustertrustbundles
      - kind: PodCertificateRequest
        name: podcertificaterequests
    - groupVersion: coordination.k8s.io/v1
      resources:
      - kind: Lease
        name: leases
    - groupVersion: discovery.k8s.io/v1
      resources:
      - kind: EndpointSlice
        name: endpointslices
    - groupVersion: events.k8s.io/v1
      resources:
      - kind: Event
        name: events
    - groupVersion: flowcontrol.apiserver.k8s.io/v1
      resources:
      - kind: FlowSchema
        name: flowschemas
      - kind: PriorityLevelConfiguration
        name: prioritylevelconfigurations
    - groupVersion: headroom-k8s.io/v1alpha1
      resources:
      - kind: Reservation
        name: reservations
    - groupVersion: networking.k8s.io/v1
      resources:
      - kind: IngressClass
        name: ingressclasses
      - kind: Ingress
        name: ingresses
      - kind: IPAddress
        name: ipaddresses
      - kind: NetworkPolicy
        name: networkpolicies
      - kind: ServiceCIDR
        name: servicecidrs
    - groupVersion: node.k8s.io/v1
      resources:
      - kind: RuntimeClass
        name: runtimeclasses
    - groupVersion: policy/v1
      resources:
      - kind: PodDisruptionBudget
        name: poddisruptionbudgets
    - groupVersion: rbac.authorization.k8s.io/v1
      resources:
      - kind: ClusterRoleBinding
        name: clusterrolebindings
      - kind: ClusterRole
        name: clusterroles
      - kind: RoleBinding
        name: rolebindings
      - kind: Role
        name: roles
    - groupVersion: resource.k8s.io/v1
      resources:
      - kind: DeviceClass
        name: deviceclasses
      - kind: DeviceTaintRule
        name: devicetaintrules
      - kind: ResourceClaim
        name: resourceclaims
      - kind: ResourceClaimTemplate
        name: resourceclaimtemplates
      - kind: ResourceSlice
        name: resourceslices
    - groupVersion: scheduling.k8s.io/v1
      resources:
      - kind: PriorityClass
        name: priorityclasses
    - groupVersion: storage.k8s.io/v1
      resources:
      - kind: CSIDriver
        name: csidrivers
      - kind: CSINode
        name: csinodes
      - kind: CSIStorageCapacity
        name: csistoragecapacities
      - kind: StorageClass
        name: storageclasses
      - kind: VolumeAttachment
        name: volumeattachments
      - kind: VolumeAttributesClass
        name: volumeattributesclasses
    - groupVersion: storagemigration.k8s.io/v1
      resources:
      - kind: StorageVersionMigration
        name: storageversionmigrations
    - groupVersion: v1
      resources:
      - kind: Binding
        name: bindings
      - kind: ComponentStatus
        name: componentstatuses
      - kind: ConfigMap
        name: configmaps
      - kind: Endpoints
        name: endpoints
      - kind: Event
        name: events
      - kind: LimitRange
        name: limitranges
      - kind: Namespace
        name: namespaces
      - kind: Node
        name: nodes
      - kind: PersistentVolumeClaim
        name: persistentvolumeclaims
      - kind: PersistentVolume
        name: persistentvolumes
      - kind: Pod
        name: pods
      - kind: PodTemplate
        name: podtemplates
      - kind: ReplicationController
        name: replicationcontrollers
      - kind: ResourceQuota
        name: resourcequotas
      - kind: Secret
        name: secrets
      - kind: ServiceAccount
        name: serviceaccounts
      - kind: Service
        name: services
    conditions:
    - lastTransitionTime: "2027-01-02T07:32:44Z"
      message: collected complete APIEnablements from the cluster
      reason: Complete
      status: "True"
      type: CompleteAPIEnablements
    - lastTransitionTime: "2027-01-02T07:32:44Z"
      message: cluster is healthy and ready to accept workloads
      reason: ClusterReady
      status: "True"
      type: Ready
    kubernetesVersion: v0.0.0-master+$Format:%H$
    nodeSummary:
      readyNum: 4
      totalNum: 4
    resourceSummary:
      allocatable:
        cpu: "40"
        memory: 256Gi
        pods: "440"
      allocatableModelings:
      - count: 0
        grade: 0
      - count: 0
        grade: 1
      - count: 0
        grade: 2
      - count: 2
        grade: 3
      - count: 2
        grade: 4
      - count: 0
        grade: 5
      - count: 0
        grade: 6
      - count: 0
        grade: 7
      - count: 0
        grade: 8
      allocated:
        cpu: "8"
        memory: 2Gi
        pods: "16"
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"policy.karmada.io/v1alpha1","kind":"PropagationPolicy","metadata":{"annotations":{},"name":"web","namespace":"back"},"spec":{"placement":{"clusterAffinities":[{"affinityName":"primary","clusterNames":["m2"]},{"affinityName":"backup","clusterNames":["m1"]}],"replicaScheduling":{"replicaDivisionPreference":"Weighted","replicaSchedulingType":"Divided","weightPreference":{"dynamicWeight":"AvailableReplicas"}}},"resourceSelectors":[{"apiVersion":"apps/v1","kind":"Deployment","name":"web"}]}}
    creationTimestamp: "2027-01-02T07:42:53Z"
    finalizers:
    - karmada.io/propagation-policy-controller
    generation: 1
    labels:
      propagationpolicy.karmada.io/permanent-id: a2b50f04-4eca-4313-a5be-0b2101dd0921
    name: web
    namespace: back
    resourceVersion: "1325"
    uid: dbb24990-fd79-42c0-b569-201b8d0273eb
  spec:
    conflictResolution: Abort
    placement:
      clusterAffinities:
      - affinityName: primary
        clusterNames:
        - m2
      - affinityName: backup
        clusterNames:
        - m1
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
    preemption: Never
    priority: 0
    resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: back
    schedulerName: default-scheduler
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"policy.karmada.io/v1alpha1","kind":"PropagationPolicy","metadata":{"annotations":{},"name":"data","namespace":"claim"},"spec":{"placement":{"clusterAffinity":{"clusterNames":["m2"]}},"resourceSelectors":[{"apiVersion":"v1","kind":"PersistentVolumeClaim","name":"data"}]}}
    creationTimestamp: "2027-01-02T07:42:51Z"
    finalizers:
    - karmada.io/propagation-policy-controller
    generation: 1
    labels:
      propagationpolicy.karmada.io/permanent-id: 192ff515-7c00-496c-b5b1-2dc31493fee4
    name: data
    namespace: claim
    resourceVersion: "1123"
    uid: 565cbdbf-6d50-4366-adfa-ecef56264d10
  spec:
    conflictResolution: Abort
    placement:
      clusterAffinity:
        clusterNames:
        - m2
    preemption: Never
    priority: 0
    resourceSelectors:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      name: data
      namespace: claim
    schedulerName: default-scheduler
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"policy.karmada.io/v1alpha1","kind":"PropagationPolicy","metadata":{"annotations":{},"name":"web","namespace":"claim"},"spec":{"placement":{"clusterAffinities":[{"affinityName":"primary","clusterNames":["m2"]},{"affinityName":"backup","clusterNames":["m1"]}],"replicaScheduling":{"replicaDivisionPreference":"Weighted","replicaSchedulingType":"Divided","weightPreference":{"dynamicWeight":"AvailableReplicas"}}},"resourceSelectors":[{"apiVersion":"apps/v1","kind":"Deployment","name":"web"}]}}
    creationTimestamp: "2027-01-02T07:42:51Z"
    finalizers:
    - karmada.io/propagation-policy-controller
    generation: 1
    labels:
      propagationpolicy.karmada.io/permanent-id: eb448421-93ae-480e-88f5-6cdebc7696ca
    name: web
    namespace: claim
    resourceVersion: "1144"
    uid: 60fcad07-f31e-4100-9ee9-a44d43d7c555
  spec:
    conflictResolution: Abort
    placement:
      clusterAffinities:
      - affinityName: primary
        clusterNames:
        - m2
      - affinityName: backup
        clusterNames:
        - m1
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
    preemption: Never
    priority: 0
    resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: claim
    schedulerName: default-scheduler
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"policy.karmada.io/v1alpha1","kind":"PropagationPolicy","metadata":{"annotations":{},"name":"web","namespace":"groups"},"spec":{"placement":{"replicaScheduling":{"replicaDivisionPreference":"Weighted","replicaSchedulingType":"Divided","weightPreference":{"dynamicWeight":"AvailableReplicas"}},"spreadConstraints":[{"maxGroups":2,"minGroups":2,"spreadByField":"cluster"}]},"resourceSelectors":[{"apiVersion":"apps/v1","kind":"Deployment","name":"web"}]}}
    creationTimestamp: "2027-01-02T07:42:52Z"
    finalizers:
    - karmada.io/propagation-policy-controller
    generation: 1
    labels:
      propagationpolicy.karmada.io/permanent-id: 4a070409-e7b4-4475-8570-ae61f8b53430
    name: web
    namespace: groups
    resourceVersion: "1257"
    uid: cbf94029-e3f3-4856-9877-58a315bf36f8
  spec:
    conflictResolution: Abort
    placement:
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
      spreadConstraints:
      - maxGroups: 2
        minGroups: 2
        spreadByField: cluster
    preemption: Never
    priority: 0
    resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: groups
    schedulerName: default-scheduler
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"policy.karmada.io/v1alpha1","kind":"PropagationPolicy","metadata":{"annotations":{},"name":"web","namespace":"grow"},"spec":{"placement":{"replicaScheduling":{"replicaDivisionPreference":"Weighted","replicaSchedulingType":"Divided","weightPreference":{"dynamicWeight":"AvailableReplicas"}}},"resourceSelectors":[{"apiVersion":"apps/v1","kind":"Deployment","name":"web"}]}}
    creationTimestamp: "2027-01-02T07:42:52Z"
    finalizers:
    - karmada.io/propagation-policy-controller
    generation: 1
    labels:
      propagationpolicy.karmada.io/permanent-id: 5b6efb13-ff13-4a2c-9db4-27698d1d985e
    name: web
    namespace: grow
    resourceVersion: "1228"
    uid: e045dd5c-8a5d-44f4-9259-3f0ae5924ce8
  spec:
    conflictResolution: Abort
    placement:
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
    preemption: Never
    priority: 0
    resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: grow
    schedulerName: default-scheduler
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"policy.karmada.io/v1alpha1","kind":"PropagationPolicy","metadata":{"annotations":{},"name":"crunch","namespace":"job"},"spec":{"placement":{"replicaScheduling":{"replicaDivisionPreference":"Weighted","replicaSchedulingType":"Divided","weightPreference":{"staticWeightList":[{"targetCluster":{"clusterNames":["m1"]},"weight":1},{"targetCluster":{"clusterNames":["m2"]},"weight":1}]}}},"resourceSelectors":[{"apiVersion":"batch/v1","kind":"Job","name":"crunch"}]}}
    creationTimestamp: "2027-01-02T07:42:52Z"
    finalizers:
    - karmada.io/propagation-policy-controller
    generation: 1
    labels:
      propagationpolicy.karmada.io/permanent-id: 858ea19a-695a-4c3f-a3cf-df677126c84a
    name: crunch
    namespace: job
    resourceVersion: "1242"
    uid: 2f76758a-2933-465e-8668-b143a4c695ca
  spec:
    conflictResolution: Abort
    placement:
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          staticWeightList:
          - targetCluster:
              clusterNames:
              - m1
            weight: 1
          - targetCluster:
              clusterNames:
              - m2
            weight: 1
    preemption: Never
    priority: 0
    resourceSelectors:
    - apiVersion: batch/v1
      kind: Job
      name: crunch
      namespace: job
    schedulerName: default-scheduler
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"policy.karmada.io/v1alpha1","kind":"PropagationPolicy","metadata":{"annotations":{},"name":"web","namespace":"quota"},"spec":{"placement":{"replicaScheduling":{"replicaDivisionPreference":"Weighted","replicaSchedulingType":"Divided","weightPreference":{"staticWeightList":[{"targetCluster":{"clusterNames":["m1"]},"weight":1},{"targetCluster":{"clusterNames":["m2"]},"weight":1}]}}},"resourceSelectors":[{"apiVersion":"apps/v1","kind":"Deployment","name":"web"}]}}
    creationTimestamp: "2027-01-02T07:42:53Z"
    finalizers:
    - karmada.io/propagation-policy-controller
    generation: 1
    labels:
      propagationpolicy.karmada.io/permanent-id: e1dc68c4-4254-46df-a74c-e2522e9b9e53
    name: web
    namespace: quota
    resourceVersion: "1354"
    uid: 47798fb0-ca6a-4e33-9b36-12a5e3f956cc
  spec:
    conflictResolution: Abort
    placement:
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          staticWeightList:
          - targetCluster:
              clusterNames:
              - m1
            weight: 1
          - targetCluster:
              clusterNames:
              - m2
            weight: 1
    preemption: Never
    priority: 0
    resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: quota
    schedulerName: default-scheduler
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"policy.karmada.io/v1alpha1","kind":"PropagationPolicy","metadata":{"annotations":{},"name":"api","namespace":"tenant"},"spec":{"placement":{"replicaScheduling":{"replicaDivisionPreference":"Weighted","replicaSchedulingType":"Divided","weightPreference":{"dynamicWeight":"AvailableReplicas"}}},"resourceSelectors":[{"apiVersion":"apps/v1","kind":"Deployment","name":"api"}]}}
    creationTimestamp: "2027-01-02T07:42:53Z"
    finalizers:
    - karmada.io/propagation-policy-controller
    generation: 1
    labels:
      propagationpolicy.karmada.io/permanent-id: a89d68c5-49ed-4b11-8b0e-bfaa0217114e
    name: api
    namespace: tenant
    resourceVersion: "1279"
    uid: c3d2dd53-564c-4018-8b9c-5a52b0243f21
  spec:
    conflictResolution: Abort
    placement:
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
    preemption: Never
    priority: 0
    resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: api
      namespace: tenant
    schedulerName: default-scheduler
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"policy.karmada.io/v1alpha1","kind":"PropagationPolicy","metadata":{"annotations":{},"name":"web","namespace":"tenant"},"spec":{"placement":{"clusterAffinities":[{"affinityName":"primary","clusterNames":["m2"]},{"affinityName":"backup","clusterNames":["m1"]}],"replicaScheduling":{"replicaDivisionPreference":"Weighted","replicaSchedulingType":"Divided","weightPreference":{"dynamicWeight":"AvailableReplicas"}}},"resourceSelectors":[{"apiVersion":"apps/v1","kind":"Deployment","name":"web"}]}}
    creationTimestamp: "2027-01-02T07:42:53Z"
    finalizers:
    - karmada.io/propagation-policy-controller
    generation: 1
    labels:
      propagationpolicy.karmada.io/permanent-id: f0ef3650-7bb4-41ec-ae97-391c9f3c3259
    name: web
    namespace: tenant
    resourceVersion: "1276"
    uid: 0aef45a7-b755-4c29-8984-7215b951dee7
  spec:
    conflictResolution: Abort
    placement:
      clusterAffinities:
      - affinityName: primary
        clusterNames:
        - m2
      - affinityName: backup
        clusterNames:
        - m1
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
    preemption: Never
    priority: 0
    resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: tenant
    schedulerName: default-scheduler
- apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata:
    annotations:
      policy.karmada.io/applied-placement: '{"clusterAffinities":[{"affinityName":"primary","clusterNames":["m2"]},{"affinityName":"backup","clusterNames":["m1"]}],"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted","weightPreference":{"dynamicWeight":"AvailableReplicas"}}}'
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: back
    creationTimestamp: "2027-01-02T07:42:54Z"
    finalizers:
    - karmada.io/binding-controller
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: a2b50f04-4eca-4313-a5be-0b2101dd0921
      resourcebinding.karmada.io/permanent-id: 14f2503a-c6dd-4ac1-9a36-40d0f63a2fbd
    name: web-deployment
    namespace: back
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: bebda785-0508-4ac8-925d-80964a2c1b0c
    resourceVersion: "1711"
    uid: f258f900-ca6a-497d-b654-36e63987ee3a
  spec:
    clusters:
    - name: m2
      replicas: 2
    conflictResolution: Abort
    placement:
      clusterAffinities:
      - affinityName: primary
        clusterNames:
        - m2
      - affinityName: backup
        clusterNames:
        - m1
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
    replicaRequirements:
      resourceRequest:
        cpu: 500m
        memory: 128Mi
    replicas: 2
    resource:
      apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: back
      resourceVersion: "1367"
      uid: bebda785-0508-4ac8-925d-80964a2c1b0c
    schedulerName: default-scheduler
  status:
    aggregatedStatus:
    - applied: true
      clusterName: m2
      health: Healthy
      status:
        availableReplicas: 2
        generation: 1
        observedGeneration: 1
        readyReplicas: 2
        replicas: 2
        resourceTemplateGeneration: 2
        updatedReplicas: 2
    conditions:
    - lastTransitionTime: "2027-01-02T07:42:54Z"
      message: Binding has been scheduled successfully.
      reason: Success
      status: "True"
      type: Scheduled
    - lastTransitionTime: "2027-01-02T07:42:56Z"
      message: All works have been successfully applied
      reason: FullyAppliedSuccess
      status: "True"
      type: FullyApplied
    lastScheduledTime: "2027-01-02T07:42:54Z"
    schedulerObservedGeneration: 2
    schedulerObservingAffinityName: primary
- apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata:
    annotations:
      policy.karmada.io/applied-placement: '{"clusterAffinity":{"clusterNames":["m2"]}}'
      propagationpolicy.karmada.io/name: data
      propagationpolicy.karmada.io/namespace: claim
    creationTimestamp: "2027-01-02T07:42:51Z"
    finalizers:
    - karmada.io/binding-controller
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: 192ff515-7c00-496c-b5b1-2dc31493fee4
      resourcebinding.karmada.io/permanent-id: c22ecd31-0c1a-4fa6-aa7e-3e0796ad9829
    name: data-persistentvolumeclaim
    namespace: claim
    ownerReferences:
    - apiVersion: v1
      blockOwnerDeletion: true
      controller: true
      kind: PersistentVolumeClaim
      name: data
      uid: a201bbb9-bf61-4102-bf83-f75a9f43d892
    resourceVersion: "1220"
    uid: 672cd10f-d661-47bd-b21f-4b048cbc2ee4
  spec:
    clusters:
    - name: m2
    conflictResolution: Abort
    placement:
      clusterAffinity:
        clusterNames:
        - m2
    resource:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: data
      namespace: claim
      resourceVersion: "1135"
      uid: a201bbb9-bf61-4102-bf83-f75a9f43d892
    schedulerName: default-scheduler
  status:
    aggregatedStatus:
    - applied: true
      clusterName: m2
      health: Healthy
      status:
        accessModes:
        - ReadWriteOnce
        capacity:
          storage: 10Gi
        phase: Bound
    conditions:
    - lastTransitionTime: "2027-01-02T07:42:51Z"
      message: Binding has been scheduled successfully.
      reason: Success
      status: "True"
      type: Scheduled
    - lastTransitionTime: "2027-01-02T07:42:52Z"
      message: All works have been successfully applied
      reason: FullyAppliedSuccess
      status: "True"
      type: FullyApplied
    lastScheduledTime: "2027-01-02T07:42:51Z"
    schedulerObservedGeneration: 2
- apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata:
    annotations:
      policy.karmada.io/applied-placement: '{"clusterAffinities":[{"affinityName":"primary","clusterNames":["m2"]},{"affinityName":"backup","clusterNames":["m1"]}],"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted","weightPreference":{"dynamicWeight":"AvailableReplicas"}}}'
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: claim
    creationTimestamp: "2027-01-02T07:42:51Z"
    finalizers:
    - karmada.io/binding-controller
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: eb448421-93ae-480e-88f5-6cdebc7696ca
      resourcebinding.karmada.io/permanent-id: bce904b4-7f83-4934-aa77-106e0921ace6
    name: web-deployment
    namespace: claim
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: 2679d4bd-0743-4c1c-91b5-ab960d168218
    resourceVersion: "1389"
    uid: da809ba5-98a6-44f5-98d5-9ce678846f77
  spec:
    clusters:
    - name: m2
      replicas: 1
    conflictResolution: Abort
    placement:
      clusterAffinities:
      - affinityName: primary
        clusterNames:
        - m2
      - affinityName: backup
        clusterNames:
        - m1
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
    replicaRequirements:
      resourceRequest:
        cpu: 500m
        memory: 128Mi
    replicas: 1
    resource:
      apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: claim
      resourceVersion: "1154"
      uid: 2679d4bd-0743-4c1c-91b5-ab960d168218
    schedulerName: default-scheduler
  status:
    aggregatedStatus:
    - applied: true
      clusterName: m2
      health: Healthy
      status:
        availableReplicas: 1
        generation: 1
        observedGeneration: 1
        readyReplicas: 1
        replicas: 1
        resourceTemplateGeneration: 2
        updatedReplicas: 1
    conditions:
    - lastTransitionTime: "2027-01-02T07:42:52Z"
      message: Binding has been scheduled successfully.
      reason: Success
      status: "True"
      type: Scheduled
    - lastTransitionTime: "2027-01-02T07:42:52Z"
      message: All works have been successfully applied
      reason: FullyAppliedSuccess
      status: "True"
      type: FullyApplied
    lastScheduledTime: "2027-01-02T07:42:52Z"
    schedulerObservedGeneration: 2
    schedulerObservingAffinityName: primary
- apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata:
    annotations:
      policy.karmada.io/applied-placement: '{"spreadConstraints":[{"spreadByField":"cluster","maxGroups":2,"minGroups":2}],"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted","weightPreference":{"dynamicWeight":"AvailableReplicas"}}}'
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: groups
    creationTimestamp: "2027-01-02T07:42:53Z"
    finalizers:
    - karmada.io/binding-controller
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: 4a070409-e7b4-4475-8570-ae61f8b53430
      resourcebinding.karmada.io/permanent-id: 09d5168c-d6e1-4396-b445-d96c44850a37
    name: web-deployment
    namespace: groups
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: 59ec9447-c45f-48bc-a89f-804d644032a0
    resourceVersion: "1702"
    uid: 9b67c7ec-3498-4b4f-ba9b-dab85932522f
  spec:
    clusters:
    - name: m1
      replicas: 4
    - name: m2
      replicas: 2
    conflictResolution: Abort
    placement:
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
      spreadConstraints:
      - maxGroups: 2
        minGroups: 2
        spreadByField: cluster
    replicaRequirements:
      resourceRequest:
        cpu: 500m
        memory: 128Mi
    replicas: 6
    resource:
      apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: groups
      resourceVersion: "1274"
      uid: 59ec9447-c45f-48bc-a89f-804d644032a0
    schedulerName: default-scheduler
  status:
    aggregatedStatus:
    - applied: true
      clusterName: m1
      health: Healthy
      status:
        availableReplicas: 4
        generation: 1
        observedGeneration: 1
        readyReplicas: 4
        replicas: 4
        resourceTemplateGeneration: 2
        updatedReplicas: 4
    - applied: true
      clusterName: m2
      health: Healthy
      status:
        availableReplicas: 2
        generation: 1
        observedGeneration: 1
        readyReplicas: 2
        replicas: 2
        resourceTemplateGeneration: 2
        updatedReplicas: 2
    conditions:
    - lastTransitionTime: "2027-01-02T07:42:53Z"
      message: Binding has been scheduled successfully.
      reason: Success
      status: "True"
      type: Scheduled
    - lastTransitionTime: "2027-01-02T07:42:55Z"
      message: All works have been successfully applied
      reason: FullyAppliedSuccess
      status: "True"
      type: FullyApplied
    lastScheduledTime: "2027-01-02T07:42:53Z"
    schedulerObservedGeneration: 2
- apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata:
    annotations:
      policy.karmada.io/applied-placement: '{"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted","weightPreference":{"dynamicWeight":"AvailableReplicas"}}}'
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: grow
    creationTimestamp: "2027-01-02T07:42:52Z"
    finalizers:
    - karmada.io/binding-controller
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: 5b6efb13-ff13-4a2c-9db4-27698d1d985e
      resourcebinding.karmada.io/permanent-id: e389d6c1-e3e8-47ae-a8ec-af3da7222268
    name: web-deployment
    namespace: grow
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: b0976484-3e63-4ec8-aa05-d9d16d5d5629
    resourceVersion: "1621"
    uid: f3329ced-466e-4854-897b-5f632704b440
  spec:
    clusters:
    - name: m1
      replicas: 2
    - name: m2
      replicas: 1
    conflictResolution: Abort
    placement:
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
    replicaRequirements:
      resourceRequest:
        cpu: 500m
        memory: 128Mi
    replicas: 3
    resource:
      apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: grow
      resourceVersion: "1236"
      uid: b0976484-3e63-4ec8-aa05-d9d16d5d5629
    schedulerName: default-scheduler
  status:
    aggregatedStatus:
    - applied: true
      clusterName: m1
      health: Healthy
      status:
        availableReplicas: 2
        generation: 1
        observedGeneration: 1
        readyReplicas: 2
        replicas: 2
        resourceTemplateGeneration: 2
        updatedReplicas: 2
    - applied: true
      clusterName: m2
      health: Healthy
      status:
        availableReplicas: 1
        generation: 1
        observedGeneration: 1
        readyReplicas: 1
        replicas: 1
        resourceTemplateGeneration: 2
        updatedReplicas: 1
    conditions:
    - lastTransitionTime: "2027-01-02T07:42:52Z"
      message: Binding has been scheduled successfully.
      reason: Success
      status: "True"
      type: Scheduled
    - lastTransitionTime: "2027-01-02T07:42:56Z"
      message: All works have been successfully applied
      reason: FullyAppliedSuccess
      status: "True"
      type: FullyApplied
    lastScheduledTime: "2027-01-02T07:42:52Z"
    schedulerObservedGeneration: 2
- apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata:
    annotations:
      policy.karmada.io/applied-placement: '{"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted","weightPreference":{"staticWeightList":[{"targetCluster":{"clusterNames":["m1"]},"weight":1},{"targetCluster":{"clusterNames":["m2"]},"weight":1}]}}}'
      propagationpolicy.karmada.io/name: crunch
      propagationpolicy.karmada.io/namespace: job
    creationTimestamp: "2027-01-02T07:42:52Z"
    finalizers:
    - karmada.io/binding-controller
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: 858ea19a-695a-4c3f-a3cf-df677126c84a
      resourcebinding.karmada.io/permanent-id: 4fec7532-543a-4f43-8e28-2b0d224eb767
    name: crunch-job
    namespace: job
    ownerReferences:
    - apiVersion: batch/v1
      blockOwnerDeletion: true
      controller: true
      kind: Job
      name: crunch
      uid: 513001c2-478e-499d-8875-b9aafa95b762
    resourceVersion: "1584"
    uid: 3dcd30e2-af1e-460c-a106-91186efc2e62
  spec:
    clusters:
    - name: m1
      replicas: 2
    - name: m2
      replicas: 2
    conflictResolution: Abort
    placement:
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          staticWeightList:
          - targetCluster:
              clusterNames:
              - m1
            weight: 1
          - targetCluster:
              clusterNames:
              - m2
            weight: 1
    replicaRequirements:
      resourceRequest:
        cpu: 500m
        memory: 128Mi
    replicas: 4
    resource:
      apiVersion: batch/v1
      kind: Job
      name: crunch
      namespace: job
      resourceVersion: "1255"
      uid: 513001c2-478e-499d-8875-b9aafa95b762
    schedulerName: default-scheduler
  status:
    aggregatedStatus:
    - applied: true
      clusterName: m1
      health: Healthy
      status:
        active: 2
        startTime: "2027-01-02T07:42:53Z"
    - applied: true
      clusterName: m2
      health: Healthy
      status:
        active: 2
        startTime: "2027-01-02T07:42:54Z"
    conditions:
    - lastTransitionTime: "2027-01-02T07:42:52Z"
      message: Binding has been scheduled successfully.
      reason: Success
      status: "True"
      type: Scheduled
    - lastTransitionTime: "2027-01-02T07:42:54Z"
      message: All works have been successfully applied
      reason: FullyAppliedSuccess
      status: "True"
      type: FullyApplied
    lastScheduledTime: "2027-01-02T07:42:52Z"
    schedulerObservedGeneration: 2
- apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata:
    annotations:
      policy.karmada.io/applied-placement: '{"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted","weightPreference":{"staticWeightList":[{"targetCluster":{"clusterNames":["m1"]},"weight":1},{"targetCluster":{"clusterNames":["m2"]},"weight":1}]}}}'
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: quota
    creationTimestamp: "2027-01-02T07:42:54Z"
    finalizers:
    - karmada.io/binding-controller
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: e1dc68c4-4254-46df-a74c-e2522e9b9e53
      resourcebinding.karmada.io/permanent-id: 9ef3299e-89b3-4bba-ad2c-3f9aac869594
    name: web-deployment
    namespace: quota
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: 5e850f4f-d703-4ce0-b4b0-bf739ee71904
    resourceVersion: "1722"
    uid: c4393a2c-de94-44ee-a7c0-f568964854d3
  spec:
    clusters:
    - name: m1
      replicas: 3
    - name: m2
      replicas: 3
    conflictResolution: Abort
    placement:
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          staticWeightList:
          - targetCluster:
              clusterNames:
              - m1
            weight: 1
          - targetCluster:
              clusterNames:
              - m2
            weight: 1
    replicaRequirements:
      resourceRequest:
        cpu: 500m
        memory: 128Mi
    replicas: 6
    resource:
      apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: quota
      resourceVersion: "1407"
      uid: 5e850f4f-d703-4ce0-b4b0-bf739ee71904
    schedulerName: default-scheduler
  status:
    aggregatedStatus:
    - applied: true
      clusterName: m1
      health: Healthy
      status:
        availableReplicas: 3
        generation: 1
        observedGeneration: 1
        readyReplicas: 3
        replicas: 3
        resourceTemplateGeneration: 2
        updatedReplicas: 3
    - applied: true
      clusterName: m2
      health: Healthy
      status:
        availableReplicas: 3
        generation: 1
        observedGeneration: 1
        readyReplicas: 3
        replicas: 3
        resourceTemplateGeneration: 2
        updatedReplicas: 3
    conditions:
    - lastTransitionTime: "2027-01-02T07:42:54Z"
      message: Binding has been scheduled successfully.
      reason: Success
      status: "True"
      type: Scheduled
    - lastTransitionTime: "2027-01-02T07:42:57Z"
      message: All works have been successfully applied
      reason: FullyAppliedSuccess
      status: "True"
      type: FullyApplied
    lastScheduledTime: "2027-01-02T07:42:54Z"
    schedulerObservedGeneration: 2
- apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata:
    annotations:
      policy.karmada.io/applied-placement: '{"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted","weightPreference":{"dynamicWeight":"AvailableReplicas"}}}'
      propagationpolicy.karmada.io/name: api
      propagationpolicy.karmada.io/namespace: tenant
    creationTimestamp: "2027-01-02T07:42:53Z"
    finalizers:
    - karmada.io/binding-controller
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: a89d68c5-49ed-4b11-8b0e-bfaa0217114e
      resourcebinding.karmada.io/permanent-id: 7876f542-34fc-4beb-9bad-36e7348e1e6a
    name: api-deployment
    namespace: tenant
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: api
      uid: 1c2950a4-f3e4-4892-adf9-fd76dc32d102
    resourceVersion: "1725"
    uid: cd157b27-a078-4343-a8bf-1dae3e877062
  spec:
    clusters:
    - name: m1
      replicas: 4
    - name: m2
      replicas: 2
    conflictResolution: Abort
    placement:
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
    replicaRequirements:
      resourceRequest:
        cpu: 500m
        memory: 128Mi
    replicas: 6
    resource:
      apiVersion: apps/v1
      kind: Deployment
      name: api
      namespace: tenant
      resourceVersion: "1329"
      uid: 1c2950a4-f3e4-4892-adf9-fd76dc32d102
    schedulerName: default-scheduler
  status:
    aggregatedStatus:
    - appliedMessage: 'Failed to apply all manifests (0/1): namespaces "tenant" not
        found'
      clusterName: m1
      health: Unknown
    - applied: true
      clusterName: m2
      health: Healthy
      status:
        availableReplicas: 2
        generation: 1
        observedGeneration: 1
        readyReplicas: 2
        replicas: 2
        resourceTemplateGeneration: 2
        updatedReplicas: 2
    conditions:
    - lastTransitionTime: "2027-01-02T07:42:53Z"
      message: Binding has been scheduled successfully.
      reason: Success
      status: "True"
      type: Scheduled
    - lastTransitionTime: "2027-01-02T07:42:55Z"
      message: Failed to apply all works, see status.aggregatedStatus for details
      reason: FullyAppliedFailed
      status: "False"
      type: FullyApplied
    lastScheduledTime: "2027-01-02T07:42:53Z"
    schedulerObservedGeneration: 2
- apiVersion: work.karmada.io/v1alpha2
  kind: ResourceBinding
  metadata:
    annotations:
      policy.karmada.io/applied-placement: '{"clusterAffinities":[{"affinityName":"primary","clusterNames":["m2"]},{"affinityName":"backup","clusterNames":["m1"]}],"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted","weightPreference":{"dynamicWeight":"AvailableReplicas"}}}'
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: tenant
    creationTimestamp: "2027-01-02T07:42:53Z"
    finalizers:
    - karmada.io/binding-controller
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: f0ef3650-7bb4-41ec-ae97-391c9f3c3259
      resourcebinding.karmada.io/permanent-id: 0fb41fea-65f8-433d-b3e4-2c1417cf40b2
    name: web-deployment
    namespace: tenant
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: 26e2643f-3d05-46cd-b576-2d194f8ef92a
    resourceVersion: "1699"
    uid: 050e3a06-2b9c-4f94-9bf6-7dd4b319cbe1
  spec:
    clusters:
    - name: m2
      replicas: 3
    conflictResolution: Abort
    placement:
      clusterAffinities:
      - affinityName: primary
        clusterNames:
        - m2
      - affinityName: backup
        clusterNames:
        - m1
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference:
          dynamicWeight: AvailableReplicas
    replicaRequirements:
      resourceRequest:
        cpu: 500m
        memory: 128Mi
    replicas: 3
    resource:
      apiVersion: apps/v1
      kind: Deployment
      name: web
      namespace: tenant
      resourceVersion: "1319"
      uid: 26e2643f-3d05-46cd-b576-2d194f8ef92a
    schedulerName: default-scheduler
  status:
    aggregatedStatus:
    - applied: true
      clusterName: m2
      health: Healthy
      status:
        availableReplicas: 3
        generation: 1
        observedGeneration: 1
        readyReplicas: 3
        replicas: 3
        resourceTemplateGeneration: 2
        updatedReplicas: 3
    conditions:
    - lastTransitionTime: "2027-01-02T07:42:53Z"
      message: Binding has been scheduled successfully.
      reason: Success
      status: "True"
      type: Scheduled
    - lastTransitionTime: "2027-01-02T07:42:55Z"
      message: All works have been successfully applied
      reason: FullyAppliedSuccess
      status: "True"
      type: FullyApplied
    lastScheduledTime: "2027-01-02T07:42:53Z"
    schedulerObservedGeneration: 2
    schedulerObservingAffinityName: primary
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{},"name":"web","namespace":"back"},"spec":{"replicas":2,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"registry.example.com/app:1","name":"app","resources":{"requests":{"cpu":"500m","memory":"128Mi"}}}]}}}}
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: back
    creationTimestamp: "2027-01-02T07:42:53Z"
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: a2b50f04-4eca-4313-a5be-0b2101dd0921
    name: web
    namespace: back
    resourceVersion: "1724"
    uid: bebda785-0508-4ac8-925d-80964a2c1b0c
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            requests:
              cpu: 500m
              memory: 128Mi
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 2
    observedGeneration: 2
    readyReplicas: 2
    replicas: 2
    updatedReplicas: 2
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{},"name":"web","namespace":"claim"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"registry.example.com/app:1","name":"app","resources":{"requests":{"cpu":"500m","memory":"128Mi"}}}],"volumes":[{"name":"d","persistentVolumeClaim":{"claimName":"data"}}]}}}}
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: claim
    creationTimestamp: "2027-01-02T07:42:51Z"
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: eb448421-93ae-480e-88f5-6cdebc7696ca
    name: web
    namespace: claim
    resourceVersion: "1480"
    uid: 2679d4bd-0743-4c1c-91b5-ab960d168218
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            requests:
              cpu: 500m
              memory: 128Mi
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
        volumes:
        - name: d
          persistentVolumeClaim:
            claimName: data
  status:
    availableReplicas: 1
    observedGeneration: 2
    readyReplicas: 1
    replicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{},"name":"web","namespace":"groups"},"spec":{"replicas":6,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"registry.example.com/app:1","name":"app","resources":{"requests":{"cpu":"500m","memory":"128Mi"}}}]}}}}
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: groups
    creationTimestamp: "2027-01-02T07:42:52Z"
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: 4a070409-e7b4-4475-8570-ae61f8b53430
    name: web
    namespace: groups
    resourceVersion: "1716"
    uid: 59ec9447-c45f-48bc-a89f-804d644032a0
  spec:
    progressDeadlineSeconds: 600
    replicas: 6
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            requests:
              cpu: 500m
              memory: 128Mi
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 6
    observedGeneration: 2
    readyReplicas: 6
    replicas: 6
    updatedReplicas: 6
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{},"name":"web","namespace":"grow"},"spec":{"replicas":3,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"registry.example.com/app:1","name":"app","resources":{"requests":{"cpu":"500m","memory":"128Mi"}}}]}}}}
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: grow
    creationTimestamp: "2027-01-02T07:42:52Z"
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: 5b6efb13-ff13-4a2c-9db4-27698d1d985e
    name: web
    namespace: grow
    resourceVersion: "1698"
    uid: b0976484-3e63-4ec8-aa05-d9d16d5d5629
  spec:
    progressDeadlineSeconds: 600
    replicas: 3
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            requests:
              cpu: 500m
              memory: 128Mi
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 3
    observedGeneration: 2
    readyReplicas: 3
    replicas: 3
    updatedReplicas: 3
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{},"name":"web","namespace":"quota"},"spec":{"replicas":6,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"registry.example.com/app:1","name":"app","resources":{"requests":{"cpu":"500m","memory":"128Mi"}}}]}}}}
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: quota
    creationTimestamp: "2027-01-02T07:42:53Z"
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: e1dc68c4-4254-46df-a74c-e2522e9b9e53
    name: web
    namespace: quota
    resourceVersion: "1727"
    uid: 5e850f4f-d703-4ce0-b4b0-bf739ee71904
  spec:
    progressDeadlineSeconds: 600
    replicas: 6
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            requests:
              cpu: 500m
              memory: 128Mi
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 6
    observedGeneration: 2
    readyReplicas: 6
    replicas: 6
    updatedReplicas: 6
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{},"name":"api","namespace":"tenant"},"spec":{"replicas":6,"selector":{"matchLabels":{"app":"api"}},"template":{"metadata":{"labels":{"app":"api"}},"spec":{"containers":[{"image":"registry.example.com/app:1","name":"app","resources":{"requests":{"cpu":"500m","memory":"128Mi"}}}]}}}}
      propagationpolicy.karmada.io/name: api
      propagationpolicy.karmada.io/namespace: tenant
    creationTimestamp: "2027-01-02T07:42:53Z"
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: a89d68c5-49ed-4b11-8b0e-bfaa0217114e
    name: api
    namespace: tenant
    resourceVersion: "1729"
    uid: 1c2950a4-f3e4-4892-adf9-fd76dc32d102
  spec:
    progressDeadlineSeconds: 600
    replicas: 6
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: api
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: api
      spec:
        containers:
        - image: registry.example.com/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            requests:
              cpu: 500m
              memory: 128Mi
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 2
    readyReplicas: 2
    replicas: 2
    updatedReplicas: 2
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{},"name":"web","namespace":"tenant"},"spec":{"replicas":3,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"registry.example.com/app:1","name":"app","resources":{"requests":{"cpu":"500m","memory":"128Mi"}}}]}}}}
      propagationpolicy.karmada.io/name: web
      propagationpolicy.karmada.io/namespace: tenant
    creationTimestamp: "2027-01-02T07:42:53Z"
    generation: 2
    labels:
      propagationpolicy.karmada.io/permanent-id: f0ef3650-7bb4-41ec-ae97-391c9f3c3259
    name: web
    namespace: tenant
    resourceVersion: "1714"
    uid: 26e2643f-3d05-46cd-b576-2d194f8ef92a
  spec:
    progressDeadlineSeconds: 600
    replicas: 3
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            requests:
              cpu: 500m
              memory: 128Mi
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 3
    observedGeneration: 2
    readyReplicas: 3
    replicas: 3
    updatedReplicas: 3
- apiVersion: batch/v1
  kind: Job
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"batch/v1","kind":"Job","metadata":{"annotations":{},"name":"crunch","namespace":"job"},"spec":{"completions":40,"parallelism":4,"template":{"spec":{"containers":[{"image":"registry.example.com/app:1","name":"app","resources":{"requests":{"cpu":"500m","memory":"128Mi"}}}],"restartPolicy":"Never"}}}}
      propagationpolicy.karmada.io/name: crunch
      propagationpolicy.karmada.io/namespace: job
    creationTimestamp: "2027-01-02T07:42:52Z"
    generation: 1
    labels:
      batch.kubernetes.io/controller-uid: 513001c2-478e-499d-8875-b9aafa95b762
      batch.kubernetes.io/job-name: crunch
      controller-uid: 513001c2-478e-499d-8875-b9aafa95b762
      job-name: crunch
      propagationpolicy.karmada.io/permanent-id: 858ea19a-695a-4c3f-a3cf-df677126c84a
    name: crunch
    namespace: job
    resourceVersion: "1687"
    uid: 513001c2-478e-499d-8875-b9aafa95b762
  spec:
    backoffLimit: 6
    completionMode: NonIndexed
    completions: 40
    manualSelector: false
    parallelism: 4
    podReplacementPolicy: TerminatingOrFailed
    selector:
      matchLabels:
        batch.kubernetes.io/controller-uid: 513001c2-478e-499d-8875-b9aafa95b762
    suspend: false
    template:
      metadata:
        labels:
          batch.kubernetes.io/controller-uid: 513001c2-478e-499d-8875-b9aafa95b762
          batch.kubernetes.io/job-name: crunch
          controller-uid: 513001c2-478e-499d-8875-b9aafa95b762
          job-name: crunch
      spec:
        containers:
        - image: registry.example.com/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            requests:
              cpu: 500m
              memory: 128Mi
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    active: 4
    startTime: "2027-01-02T07:42:53Z"
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"PersistentVolumeClaim","metadata":{"annotations":{},"name":"data","namespace":"claim"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"10Gi"}},"storageClassName":"zonal"}}
      propagationpolicy.karmada.io/name: data
      propagationpolicy.karmada.io/namespace: claim
    creationTimestamp: "2027-01-02T07:42:51Z"
    labels:
      propagationpolicy.karmada.io/permanent-id: 192ff515-7c00-496c-b5b1-2dc31493fee4
    name: data
    namespace: claim
    resourceVersion: "1223"
    uid: a201bbb9-bf61-4102-bf83-f75a9f43d892
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 10Gi
    storageClassName: zonal
    volumeMode: Filesystem
  status:
    phase: Bound
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"name":"back"}}
    creationTimestamp: "2027-01-02T07:42:53Z"
    labels:
      kubernetes.io/metadata.name: back
    name: back
    resourceVersion: "1323"
    uid: 3cfb36f2-e12e-414e-816e-6c943257fd4a
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"name":"claim"}}
    creationTimestamp: "2027-01-02T07:42:51Z"
    labels:
      kubernetes.io/metadata.name: claim
    name: claim
    resourceVersion: "1120"
    uid: d9660d8e-e395-4904-9e3b-41236dc047e9
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2027-01-02T07:32:35Z"
    labels:
      kubernetes.io/metadata.name: default
    name: default
    resourceVersion: "84"
    uid: d7b64ff4-ff33-4d08-846c-36b36eaa530e
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"name":"groups"}}
    creationTimestamp: "2027-01-02T07:42:52Z"
    labels:
      kubernetes.io/metadata.name: groups
    name: groups
    resourceVersion: "1256"
    uid: e0591167-23e3-495f-b52a-db8ef51502ee
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"name":"grow"}}
    creationTimestamp: "2027-01-02T07:42:52Z"
    labels:
      kubernetes.io/metadata.name: grow
    name: grow
    resourceVersion: "1226"
    uid: ba3081f3-af43-4b7a-93f8-5fb6f1ffed3a
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"name":"job"}}
    creationTimestamp: "2027-01-02T07:42:52Z"
    labels:
      kubernetes.io/metadata.name: job
    name: job
    resourceVersion: "1241"
    uid: 48a92d0f-fb89-4411-9761-2f712338c349
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2027-01-02T07:32:38Z"
    labels:
      kubernetes.io/metadata.name: karmada-cluster
    name: karmada-cluster
    resourceVersion: "606"
    uid: fb61c159-bd33-4fd3-8b18-0b0c6a9d36b5
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2027-01-02T07:32:44Z"
    labels:
      karmada.io/system: "true"
      kubernetes.io/metadata.name: karmada-es-m1
    name: karmada-es-m1
    resourceVersion: "738"
    uid: ca9687cb-e67f-40e1-8ac6-756d51c3ac21
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2027-01-02T07:32:44Z"
    labels:
      karmada.io/system: "true"
      kubernetes.io/metadata.name: karmada-es-m2
    name: karmada-es-m2
    resourceVersion: "739"
    uid: 13eee0db-e5d4-4e0c-b787-0d1f0f5fd64f
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2027-01-02T07:32:38Z"
    labels:
      kubernetes.io/metadata.name: karmada-system
    name: karmada-system
    resourceVersion: "594"
    uid: d8957912-df25-4014-84ff-3e5218b73cd9
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2027-01-02T07:32:35Z"
    labels:
      kubernetes.io/metadata.name: kube-node-lease
    name: kube-node-lease
    resourceVersion: "108"
    uid: 12e70dcb-1bf4-4189-aded-7d57e56c21d8
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2027-01-02T07:32:35Z"
    labels:
      kubernetes.io/metadata.name: kube-public
    name: kube-public
    resourceVersion: "63"
    uid: 031731ff-a528-429f-b77a-9dba7900215f
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2027-01-02T07:32:35Z"
    labels:
      kubernetes.io/metadata.name: kube-system
    name: kube-system
    resourceVersion: "50"
    uid: d7447971-56cb-4003-a89d-3911630b804d
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"name":"quota"}}
    creationTimestamp: "2027-01-02T07:42:53Z"
    labels:
      kubernetes.io/metadata.name: quota
    name: quota
    resourceVersion: "1352"
    uid: 60d034c5-5c49-4bdc-b2fa-d17e548b673b
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"labels":{"namespace.karmada.io/skip-auto-propagation":"true"},"name":"tenant"}}
    creationTimestamp: "2027-01-02T07:42:53Z"
    labels:
      kubernetes.io/metadata.name: tenant
      namespace.karmada.io/skip-auto-propagation: "true"
    name: tenant
    resourceVersion: "1275"
    uid: 4d191077-37df-41b9-95a2-e93af3004143
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: policy.karmada.io/v1alpha1
  kind: FederatedResourceQuota
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"policy.karmada.io/v1alpha1","kind":"FederatedResourceQuota","metadata":{"annotations":{},"name":"team","namespace":"quota"},"spec":{"overall":{"cpu":"4"},"staticAssignments":[{"clusterName":"m1","hard":{"cpu":"2"}},{"clusterName":"m2","hard":{"cpu":"2"}}]}}
    creationTimestamp: "2027-01-02T07:42:53Z"
    generation: 1
    name: team
    namespace: quota
    resourceVersion: "1718"
    uid: 0e81b39e-07bb-4c73-919d-01ec9c965cf9
  spec:
    overall:
      cpu: "4"
    staticAssignments:
    - clusterName: m1
      hard:
        cpu: "2"
    - clusterName: m2
      hard:
        cpu: "2"
  status:
    aggregatedStatus:
    - clusterName: m1
      hard:
        cpu: "2"
      used:
        cpu: 1500m
    - clusterName: m2
      hard:
        cpu: "2"
      used:
        cpu: 1500m
    overall:
      cpu: "4"
    overallUsed:
      cpu: "3"
kind: List
metadata:
  resourceVersion: ""
