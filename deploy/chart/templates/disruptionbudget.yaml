{{- include "headroom.defaults" . }}
{{- if and (eq .Values.part "estimator") .Values.disruptionBudget.enabled }}
{{- range $name, $clusters := include "headroom.servers" . | fromYaml }}
{{- with $ }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: {{ $name }}}
{{- end }}
{{- end }}
{{- end }}
