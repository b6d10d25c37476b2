{{- include "headroom.defaults" . }}
{{- if and (eq .Values.part "control-plane") (include "headroom.readsControlPlane" .) }}
{{- $fleet := eq .Values.home "fleet" }}
{{- /* Roles for those who use Headroom's own API. No API server has this resource. */}}
{{- range $role, $verbs := dict "view" (list "get") "reserve" (list "get" "reserve") "drill" (list "get" "drill") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $fleet | ternary "headroom" (include "headroom.qualifiedName" $) }}-{{ $role }}
  labels: {{- include "headroom.labels" $ | nindent 4 }}
rules:
  - apiGroups: [headroom-k8s.io]
    resources: [capacity]
    verbs: {{ toJson $verbs }}
{{- end }}
{{- if $fleet }}
---
{{- /* A command finds the server by its Services. */}}
{{ include "headroom.role" (dict
  "root" .
  "name" "finders"
  "namespace" .Values.fleet.serviceNamespace
  "rule" (dict "apiGroups" (list "") "resources" (list "services") "verbs" (list "list"))
  "subjects" (list (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" "system:authenticated"))
) }}
{{- end }}
{{- end }}
