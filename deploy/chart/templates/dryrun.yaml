{{- include "headroom.defaults" . }}
{{- if include "headroom.mayDryRun" . }}
{{- $name := printf "%s-dry-run" (include "headroom.memberRole" .) }}
{{- $account := list }}
{{- if include "headroom.propagates" . }}
{{- /* Karmada's proxy refuses dry runs. So they are made by this account, of which the server may get a token in each member. */}}
{{- $namespace := "headroom-dry-runs" }}
{{- $account = list (dict "kind" "ServiceAccount" "name" "headroom" "namespace" $namespace) }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: headroom
  namespace: {{ $namespace }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
{{- range $role, $rule := dict
  "token" (dict "resources" (list "serviceaccounts/token") "resourceNames" (list "headroom") "verbs" (list "create"))
  "authority" (dict "resources" (list "configmaps") "resourceNames" (list "kube-root-ca.crt") "verbs" (list "get"))
}}
---
{{ include "headroom.role" (dict "root" $ "name" $role "namespace" $namespace "rule" (set $rule "apiGroups" (list ""))) }}
{{- end }}
---
{{- end }}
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
  "also" $account
  "allowed" "request.?dryRun.orValue(false)"
  "message" "Headroom may create pods only in a dry run"
) }}
{{- $grant := include "headroom.grant" (dict "root" . "name" $name "subjects" ($account | default (include "headroom.subjects" . | fromYamlArray))) }}
apiVersion: v1
kind: List
metadata: {name: {{ $name }}}
items:
{{- range append (splitList "\n---\n" $guard) $grant }}
  - {{ . | indent 4 | trim }}
{{- end }}
{{- end }}
