{{- if and .Values.dryRunPods (include "headroom.memberRole" .) }}
{{- if not (include "headroom.hasPolicies" .) }}
{{- fail "dryRunPods needs Kubernetes 1.30 or later in the member: without a ValidatingAdmissionPolicy, the estimator could create real pods" }}
{{- end }}
{{- /* RBAC cannot grant a dry run alone, so this takes back the rest of the right to create pods. */}}
{{ include "headroom.policy" (dict
  "root" .
  "name" (printf "%s-dry-run-only" (include "headroom.memberRole" .))
  "rule" (dict "apiGroups" (list "") "apiVersions" (list "v1") "operations" (list "CREATE") "resources" (list "pods"))
  "allowed" "request.?dryRun.orValue(false)"
  "message" "Headroom may create pods only in a dry run"
) }}
{{- end }}
