{{- include "headroom.defaults" . }}
{{- if include "headroom.setsUp" . }}
{{- $hook := dict "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $before := merge (dict "helm.sh/hook" "pre-install,pre-upgrade,pre-rollback,pre-delete" "helm.sh/hook-weight" "-1") $hook }}
{{- include "headroom.setupNeeds" (dict "root" . "name" "headroom-fleet-setup" "annotations" $before "cronJob" "headroom-fleet-upkeep") }}
{{- range list (dict "name" "setup" "when" "pre-install,pre-upgrade,pre-rollback") (dict "name" "teardown" "when" "pre-delete" "args" (list "--remove" "--cron-job=headroom-fleet-upkeep")) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: headroom-fleet-{{ .name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "headroom.labels" $ | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook" .when) $hook | toYaml | nindent 4 }}
spec: {{- include "headroom.setupJob" (dict "root" $ "name" "headroom-fleet-setup" "args" .args) | nindent 2 }}
{{- end }}

{{- /* The same again renews the certificate, and sends the right to make dry runs to the members that have joined. */}}
{{- with dig "setup" "schedule" "" .Values.AsMap }}
{{- include "headroom.setupNeeds" (dict "root" $ "name" "headroom-fleet-upkeep" "annotations" dict) }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: headroom-fleet-upkeep
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "headroom.labels" $ | nindent 4 }}
spec:
  schedule: {{ quote . }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 0
  jobTemplate:
    spec: {{- include "headroom.setupJob" (dict "root" $ "name" "headroom-fleet-upkeep") | nindent 6 }}
{{- end }}
{{- end }}
