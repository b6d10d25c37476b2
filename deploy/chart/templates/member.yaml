{{- if include "headroom.inMember" . }}
{{- $remote := eq .Values.part "member-access" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom
  labels: {{- include "headroom.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, limitranges, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  {{- if .Values.quota }}
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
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
  {{- if has "reservations" .Values.holds }}
  - apiGroups: [headroom-k8s.io]
    resources: [reservations]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [headroom-k8s.io]
    resources: [reservations/status]
    verbs: [update]
  {{- end }}
---
{{ include "headroom.grant" (dict "root" . "name" "headroom" "token" $remote "subjects" (ternary .Values.member.subjects list $remote)) }}
{{- if has "reservations" .Values.holds }}
---
{{- /* A template, unlike a file in crds/, is upgraded with the release and stays off the other clusters. */}}
{{ .Files.Get "files/reservations.yaml" }}
{{- end }}
{{- end }}
