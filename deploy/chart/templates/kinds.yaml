{{- if and (eq .Values.part "estimator") .Values.kinds }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "headroom.name" . }}-kinds
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
data:
  kinds.yaml: {{ toYaml .Values.kinds | quote }}
{{- end }}
