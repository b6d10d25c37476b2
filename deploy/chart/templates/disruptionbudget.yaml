{{- if and (eq .Values.part "estimator") .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "headroom.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "headroom.selector" . | nindent 6 }}
{{- end }}
