{{- include "headroom.defaults" . }}
{{- if eq .Values.part "control-plane" }}
{{- $fleet := eq .Values.home "fleet" }}
{{- if include "headroom.readsControlPlane" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "headroom.qualifiedName" . }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
rules:
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [get, list, watch{{ if include "headroom.mayWake" . }}, patch{{ end }}]
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    {{- if not $fleet }}
    resourceNames: [{{ include "headroom.cluster" . | quote }}]
    {{- end }}
    verbs: [list, watch]
  {{- if ne (toString .Values.authorize) "false" }}
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list, watch]
  {{- end }}
  {{- if $fleet }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list, watch]
  {{- end }}
  {{- if include "headroom.checks" . }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- end }}
  {{- if .Values.publishSummary }}
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/status]
    {{- if not $fleet }}
    resourceNames: [{{ include "headroom.cluster" . | quote }}]
    {{- end }}
    verbs: [patch]
  {{- end }}
  {{- if and $fleet (eq .Values.fleet.access "proxy") }}
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/proxy]
    {{- if has "reservations" .Values.holds }}
    verbs: [get, create, update, delete]
    {{- else }}
    verbs: [get{{ if .Values.dryRunPods }}, create{{ end }}]
    {{- end }}
  {{- end }}
  {{- if .Values.templates }}
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [policy.karmada.io]
    resources: [overridepolicies, clusteroverridepolicies, propagationpolicies, clusterpropagationpolicies]
    verbs: [list, watch]
  {{- include "headroom.kindRules" (dict "root" . "verbs" (list "get" "list" "watch")) | trim | nindent 2 }}
  {{- end }}
---
{{ include "headroom.grant" (dict "root" . "name" (include "headroom.qualifiedName" .) "token" true "subjects" .Values.controlPlane.subjects) }}
{{- end }}
{{- if or (eq .Values.home "member") (and (eq .Values.home "host") .Values.ownName .Values.controlPlane.externalName) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "headroom.stockName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  type: ExternalName
  externalName: {{ required "set controlPlane.externalName to where karmada-scheduler reaches the estimator" .Values.controlPlane.externalName | quote }}
  ports:
    - name: grpc
      port: 10352
      targetPort: {{ .Values.controlPlane.externalPort }}
{{- end }}
{{- end }}
