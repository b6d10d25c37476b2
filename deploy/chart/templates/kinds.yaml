{{- include "headroom.defaults" . }}
{{- if and (eq .Values.part "estimator") (or .Values.kinds .Values.nodePools) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "headroom.name" . }}-kinds
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
data:
  kinds.yaml: {{ toYaml .Values.kinds | quote }}
  node-pools.yaml: {{ toYaml (.Values.nodePools | default list) | quote }}
{{- end }}
