{{- include "headroom.defaults" . }}
{{- if and (include "headroom.propagates" .) (include "headroom.checks" .) }}
{{- $name := printf "%s-check" (include "headroom.qualifiedName" .) }}
{{- $check := .Values.check | default dict }}
{{- $servers := include "headroom.servers" . | fromYaml }}
{{- $leases := list }}
{{- range $servers }}
{{- $lease := printf "headroom-check-%s" (sha256sum . | trunc 10) }}
{{- $leases = append $leases $lease }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ $lease }}
  namespace: {{ quote $.Values.fleet.serviceNamespace }}
  labels: {{- include "headroom.labels" $ | nindent 4 }}
{{- end }}
---
{{ include "headroom.role" (dict "root" . "name" "leases" "namespace" .Values.fleet.serviceNamespace "rule" (dict
  "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "resourceNames" $leases "verbs" (list "get" "update")
)) }}
{{- if include "headroom.hasPolicies" . }}
---
{{ include "headroom.policy" (dict
  "root" .
  "name" (printf "%s-events-only" $name)
  "rule" (dict "apiGroups" (list "") "apiVersions" (list "v1") "operations" (list "CREATE" "UPDATE") "resources" (list "events"))
  "exempt" "authorizer.requestResource.check('update').allowed()"
  "allowed" "[object, oldObject].all(e, e == null || e.involvedObject.apiVersion.startsWith('work.karmada.io/') && e.source.component == 'headroom')"
  "message" "Headroom may write only its own events, about bindings"
) }}
{{- end }}

{{- /* A port that leads nowhere would cost each decision its timeout, so none is guessed for a route that exists already. */}}
{{- $address := $check.address }}
{{- with .Values.controlPlane }}
{{- if and $.Setup .externalName (eq (int .externalPort) 10352) }}
{{- $address = $address | default (print .externalName ":8443") }}
{{- end }}
{{- end }}
{{- if or $address (not .Values.controlPlane.externalName) }}
{{- $key := $check.key }}
{{- $authority := $check.caBundle }}
{{- if not .Setup }}{{/* which fills these in itself */}}
{{- $stored := first (dig "webhooks" (list dict) (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" $name)) }}
{{- $key = $key | default (dig "clientConfig" "url" "" $stored | regexFind "[A-Za-z0-9]{26,}$") | default (randAlphaNum 32) }}
{{- $authority = $authority | default (dig "data" "client-ca-file" "" (lookup "v1" "ConfigMap" "kube-system" "extension-apiserver-authentication")) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
  annotations:
    headroom-k8s.io/spill-static-weights: {{ $check.spillStaticWeights | default false | quote }}
webhooks:
  {{- range $server, $_ := $servers }}
  - name: {{ $server }}.headroom-k8s.io
    clientConfig:
      url: https://{{ $address | default (printf "%s.%s.svc:8443" $server $.Release.Namespace) }}/bindings{{ with $key }}/{{ . }}{{ end }}
      {{- with $authority }}
      caBundle: {{ b64enc . }}
      {{- end }}
    rules:
      - apiGroups: [work.karmada.io]
        apiVersions: [v1alpha2]
        resources: [resourcebindings, clusterresourcebindings]
        operations: [UPDATE]
    {{- if include "headroom.hasPolicies" $ }}
    matchConditions:
      - name: adds-replicas
        expression: >-
          object.spec.?clusters.orValue([]).exists(c, !oldObject.spec.?clusters.orValue([]).exists(old,
          old.name == c.name && old.?replicas.orValue(0) >= c.?replicas.orValue(0)))
    {{- end }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
  {{- end }}
{{- end }}
{{- end }}
