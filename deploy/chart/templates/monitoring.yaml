{{- include "headroom.defaults" . }}
{{- if eq .Values.part "estimator" }}
{{- if .Values.monitoring.serviceMonitor.enabled }}
---
# Metrics have a Service of their own, so that a load balancer for gRPC does not expose them.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "headroom.qualifiedName" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "headroom.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "headroom.qualifiedName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labelsWith" (list . .Values.monitoring.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: headroom
      app.kubernetes.io/component: metrics
      cluster: {{ include "headroom.cluster" . | quote }}
  endpoints:
    - port: metrics
      interval: {{ .Values.monitoring.serviceMonitor.interval }}
      {{- if eq .Values.home "fleet" }}
      # A series about one cluster has a label "member" of its own.
      honorLabels: true
      {{- end }}
      # The rules and the dashboard rely on these two labels.
      relabelings:
        - {action: replace, targetLabel: job, replacement: headroom}
        - {action: replace, targetLabel: member, replacement: {{ include "headroom.cluster" . | quote }}}
{{- end }}
{{- if .Values.monitoring.rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "headroom.qualifiedName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labelsWith" (list . .Values.monitoring.rules.labels) | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "headroom.qualifiedName" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labelsWith" (list . .Values.monitoring.dashboard.labels) | nindent 4 }}
data:
  headroom.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
