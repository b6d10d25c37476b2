{{- include "headroom.defaults" . }}
{{- if include "headroom.mayDryRun" . }}
{{- $name := printf "%s-dry-run" (include "headroom.memberRole" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
---
{{- /*
RBAC cannot grant a dry run alone, so a policy takes back the rest of the right to create pods. Helm would create
a role's binding before any policy, but it keeps the order of a List.
*/}}
{{- $guard := include "headroom.policy" (dict
  "root" .
  "name" (printf "%s-only" $name)
  "rule" (dict "apiGroups" (list "") "apiVersions" (list "v1") "operations" (list "CREATE") "resources" (list "pods"))
  "allowed" "request.?dryRun.orValue(false)"
  "message" "Headroom may create pods only in a dry run"
) }}
{{- $grant := include "headroom.grant" (dict "root" . "name" $name "subjects" (include "headroom.subjects" . | fromYamlArray)) }}
apiVersion: v1
kind: List
metadata: {name: {{ $name }}}
items:
{{- range append (splitList "\n---\n" $guard) $grant }}
  - {{ . | indent 4 | trim }}
{{- end }}
{{- end }}
