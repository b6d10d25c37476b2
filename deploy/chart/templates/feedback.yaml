{{- include "headroom.defaults" . }}
{{- /* CEL that holds if an update changes nothing but the .fields of its .part, and what the API server adds. */}}
{{- define "headroom.changesOnly" -}}
{{- $free := dict "metadata" (list "generation" "managedFields" "resourceVersion") "spec" list "status" list }}
{{- $_ := set $free .part .fields }}
{{- $checks := list }}
{{- range $part, $fields := $free }}
{{- $both := printf "[dyn(object).?%s.orValue({}), dyn(oldObject).?%s.orValue({})]" $part $part }}
{{- $checks = append $checks (printf "[%s].all(v, v.all(side, side.all(k, k in %s || v[0][?k] == v[1][?k])))" $both (toJson $fields)) }}
{{- end }}
{{- join " && " $checks }}
{{- end }}

{{- /*
RBAC cannot grant a patch of one field, so these take back the rest. The role never grants `update`. A subject
that has it from elsewhere may be one that Karmada's own components share, and is left alone.
*/}}
{{- $exempt := "authorizer.requestResource.check('update').allowed()" }}
{{- $updates := dict "apiVersions" (list "*") "operations" (list "UPDATE") }}
{{- if include "headroom.mayWake" . }}
---
{{ include "headroom.policy" (dict
  "root" .
  "name" (printf "%s-wake-only" (include "headroom.qualifiedName" .))
  "rule" (merge (dict "apiGroups" (list "work.karmada.io") "resources" (list "resourcebindings" "clusterresourcebindings")) $updates)
  "exempt" $exempt
  "allowed" (include "headroom.changesOnly" (dict "part" "spec" "fields" (list "rescheduleTriggeredAt")))
  "message" "Headroom may change only spec.rescheduleTriggeredAt"
) }}
{{- end }}
{{- if and (eq .Values.part "control-plane") .Values.publishSummary (include "headroom.hasPolicies" .) }}
---
{{ include "headroom.policy" (dict
  "root" .
  "name" (printf "%s-summary-only" (include "headroom.qualifiedName" .))
  "rule" (merge (dict "apiGroups" (list "cluster.karmada.io") "resources" (list "clusters/status")) $updates)
  "exempt" $exempt
  "allowed" (include "headroom.changesOnly" (dict "part" "status" "fields" (list "resourceSummary" "nodeSummary")))
  "message" "Headroom may change only status.resourceSummary and status.nodeSummary"
) }}
{{- end }}
