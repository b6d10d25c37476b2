{{- include "headroom.defaults" . }}
{{- $role := include "headroom.memberRole" . }}
{{- if $role }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods, events, namespaces, limitranges, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  {{- if .Values.quota }}
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list, watch]
  {{- if or .Values.templates (has "bindings" .Values.holds) }}
  {{- include "headroom.kindRules" (dict "root" . "verbs" (list "list" "watch")) | trim | nindent 2 }}
  {{- end }}
  {{- if .Values.dryRunPods }}
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get]
  {{- include "headroom.kindRules" (dict "root" . "verbs" (list "get")) | trim | nindent 2 }}
  {{- end }}
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, devicetaintrules, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  {{- if ne (toString .Values.growth) "false" }}
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list, watch]
  {{- end }}
  {{- if has "reservations" .Values.holds }}
  - apiGroups: [headroom-k8s.io]
    resources: [reservations]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [headroom-k8s.io]
    resources: [reservations/status]
    verbs: [update]
  {{- end }}
---
{{- $subjects := list }}
{{- if eq .Values.part "member-access" }}
{{- $subjects = .Values.member.subjects }}
{{- else if eq .Values.part "control-plane" }}
{{- $subjects = include "headroom.subjects" . | fromYamlArray }}
{{- end }}
{{ include "headroom.grant" (dict "root" . "name" $role "token" (eq .Values.part "member-access") "subjects" $subjects) }}
{{- end }}
{{- if and (or $role (include "headroom.propagates" .)) (has "reservations" .Values.holds) }}
---
{{- /* A template, unlike a file in crds/, is upgraded with the release and stays off the other clusters. */}}
{{- $definition := .Files.Get "files/reservations.yaml" | fromYaml }}
{{- if not (dig "deleteReservations" false .Values.AsMap) }}
{{- $_ := merge $definition.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- end }}
{{ toYaml $definition }}
{{- end }}
