{{- include "headroom.defaults" . }}
{{- if eq .Values.part "doctor" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-doctor
  labels: {{- include "headroom.labels" . | nindent 4 }}
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [list]
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, clusterpropagationpolicies]
    verbs: [list]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [list]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  # Its labels have the release's name, for the commands that doctor suggests.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [headroom-view]
    verbs: [get]
---
{{ include "headroom.grant" (dict "root" . "name" "headroom-doctor" "token" true "subjects" .Values.controlPlane.subjects) }}
{{- end }}
