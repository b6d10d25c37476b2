{{- include "headroom.defaults" . }}
{{- if and (eq .Values.part "estimator") .Values.tls.enabled .Values.tls.certManager.enabled }}
{{- $names := list }}
{{- $addresses := .Values.tls.certManager.ipAddresses }}
{{- range include "headroom.hosts" . | fromYamlArray }}
{{- if regexMatch "^[0-9.]+$" . }}
{{- $addresses = append $addresses . }}
{{- else }}
{{- $names = append $names . }}
{{- end }}
{{- end }}
{{- $_ := required "set tls.certManager.issuerRef.name" .Values.tls.certManager.issuerRef.name }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ include "headroom.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  secretName: {{ include "headroom.tlsSecret" . | quote }}
  issuerRef: {{- toYaml .Values.tls.certManager.issuerRef | nindent 4 }}
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  dnsNames: {{- concat $names .Values.tls.certManager.dnsNames | compact | uniq | toYaml | nindent 4 }}
  {{- with $addresses }}
  ipAddresses: {{- uniq . | toYaml | nindent 4 }}
  {{- end }}
{{- end }}
