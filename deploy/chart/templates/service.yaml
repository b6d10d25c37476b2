{{- include "headroom.defaults" . }}
{{- if eq .Values.part "estimator" }}
{{- range $name, $clusters := include "headroom.servers" . | fromYaml }}
{{- with $ }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- with .Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{- toYaml . | nindent 4 }}
  {{- end }}
  selector: {app: {{ $name }}}
  ports:
    - name: grpc
      port: 10352
      targetPort: 10352
      {{- with .Values.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- if include "headroom.checks" . }}
    - {name: check, port: 8443, targetPort: 8443}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
