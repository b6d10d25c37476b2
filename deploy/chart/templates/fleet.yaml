{{- if include "headroom.propagates" . }}
{{- $proxy := eq .Values.fleet.access "proxy" }}
{{- $subjects := include "headroom.subjects" . | fromYamlArray }}
{{- $roles := list (dict "name" "services" "namespace" .Values.fleet.serviceNamespace "verbs" (list "list" "watch" "create" "update" "delete")) }}
{{- if not $proxy }}
{{- range .Values.fleet.secretNamespaces }}
{{- $roles = append $roles (dict "name" "secrets" "namespace" . "verbs" (list "get")) }}
{{- end }}
{{- end }}
{{- range $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-fleet-{{ .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "headroom.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [{{ .name }}]
    verbs: {{ toJson .verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-fleet-{{ .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "headroom.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: headroom-fleet-{{ .name }}
subjects: {{- toYaml $subjects | nindent 2 }}
{{- end }}

{{- $groups := list }}
{{- range $subjects }}
{{- if and $proxy (eq .kind "ServiceAccount") }}
{{- range list "system:serviceaccounts" (print "system:serviceaccounts:" .namespace) }}
{{- $groups = append $groups (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" .) | uniq }}
{{- end }}
{{- end }}
{{- end }}
{{- if $groups }}
---
# The proxy passes a caller's groups on, and members accept only those that are bound to a role which
# names clusters/proxy. No request has this verb, so the groups gain nothing by it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-fleet-groups
  labels: {{- include "headroom.labels" . | nindent 4 }}
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/proxy]
    verbs: [be-impersonated]
---
{{ include "headroom.grant" (dict "root" . "name" "headroom-fleet-groups" "subjects" $groups) }}
{{- end }}

{{- if or $proxy (has "reservations" .Values.holds) }}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: headroom-fleet
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  resourceSelectors:
    {{- if has "reservations" .Values.holds }}
    - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: reservations.headroom-k8s.io}
    {{- end }}
    {{- with include "headroom.memberRole" . }}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: {{ . }}}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, name: {{ . }}}
    {{- if $.Values.dryRunPods }}
    - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, name: {{ . }}-dry-run-only}
    - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, name: {{ . }}-dry-run-only}
    {{- end }}
    {{- end }}
  placement:
    clusterTolerations: [{operator: Exists}]
{{- end }}
{{- end }}
