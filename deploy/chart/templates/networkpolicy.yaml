{{- include "headroom.defaults" . }}
{{- if and (eq .Values.part "estimator") .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "headroom.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "headroom.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 10352}]
      {{- with .Values.networkPolicy.grpcFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports: [{port: 8080}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports: [{port: 10351}{{ if include "headroom.checks" . }}, {port: 8443}{{ end }}]
{{- end }}
