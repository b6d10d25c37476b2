apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reservations.headroom-k8s.io
  labels:
    app.kubernetes.io/name: headroom
spec:
  group: headroom-k8s.io
  scope: Cluster
  names:
    kind: Reservation
    listKind: ReservationList
    plural: reservations
    singular: reservation
    categories: [headroom]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Namespace, type: string, jsonPath: .spec.namespace}
        - {name: Kind, type: string, jsonPath: .spec.workload.kind, priority: 1}
        - {name: Workload, type: string, jsonPath: .spec.workload.name}
        - {name: Wanted, type: integer, jsonPath: .spec.replicas, priority: 1}
        - {name: Granted, type: integer, jsonPath: .status.grant.replicas}
        - {name: Consumed, type: integer, jsonPath: .status.grant.consumed}
        # A column of type date cannot show a time in the future.
        - {name: Expires, type: string, jsonPath: .status.grant.expiresAt}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            Room for more replicas of a pod. The spec is a wish, and only the status is a promise.
            Headroom writes both: use its Reserve and Release calls.
          type: object
          required: [spec]
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: The latest wish.
              type: object
              required: [namespace, replicas, template, ttlSeconds]
              properties:
                namespace:
                  description: Where the pods will be created.
                  type: string
                  maxLength: 63
                replicas:
                  description: How many more pods there must be room for.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 1000000
                template:
                  description: The parts of the pod template that bear on admission and scheduling.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                requirementsOnly:
                  description: The template was built from short requirements, so what it leaves out is unknown.
                  type: boolean
                volumeClaims:
                  description: PersistentVolumeClaims that will arrive with the pods.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                deviceClaims:
                  description: ResourceClaims that will arrive with the pods.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                deviceClaimTemplates:
                  description: ResourceClaimTemplates that will arrive with the pods.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                workload:
                  description: The workload, in the same namespace as the pods, whose new pods consume the room.
                  type: object
                  required: [kind, name]
                  properties:
                    kind:
                      type: string
                    name:
                      type: string
                ttlSeconds:
                  description: How long a grant of this wish lasts.
                  type: integer
                  format: int32
                  minimum: 0
                requestedAt:
                  description: Makes a renewal a new wish even if nothing else differs.
                  type: string
                  format: date-time
            status:
              description: The decision.
              type: object
              properties:
                observedGeneration:
                  description: The generation of the last wish that was granted or refused.
                  type: integer
                  format: int64
                grant:
                  description: The room promised. A refused wish leaves it as it was.
                  type: object
                  required: [namespace, replicas, template, expiresAt]
                  properties:
                    namespace:
                      description: Where the pods will be created.
                      type: string
                      maxLength: 63
                    replicas:
                      description: How many more pods there must be room for.
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 1000000
                    template:
                      description: The parts of the pod template that bear on admission and scheduling.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    requirementsOnly:
                      description: The template was built from short requirements, so what it leaves out is unknown.
                      type: boolean
                    volumeClaims:
                      description: PersistentVolumeClaims that will arrive with the pods.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    deviceClaims:
                      description: ResourceClaims that will arrive with the pods.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    deviceClaimTemplates:
                      description: ResourceClaimTemplates that will arrive with the pods.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    workload:
                      description: The workload, in the same namespace as the pods, whose new pods consume the room.
                      type: object
                      required: [kind, name]
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                    expiresAt:
                      description: When the grant ends.
                      type: string
                      format: date-time
                    baseline:
                      description: Replicas of the workload that were already accounted for. Only later ones consume the grant.
                      type: integer
                      format: int32
                    revision:
                      description: Identifies the pod template that the baseline counts replicas of.
                      type: string
                    revisionVersion:
                      description: The workload's resource version when the revision was recorded.
                      type: string
                    consumed:
                      description: How many of the replicas have become bound pods.
                      type: integer
                      format: int32
                    consumedAtPodVersion:
                      description: The resource version of the pod list that proved the consumption.
                      type: string
