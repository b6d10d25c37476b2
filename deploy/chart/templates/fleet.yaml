{{- include "headroom.defaults" . }}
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
{{ include "headroom.role" (dict "root" $ "name" .name "namespace" .namespace "rule" (dict "apiGroups" (list "") "resources" (list .name) "verbs" .verbs)) }}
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
    {{- end }}
  placement:
    clusterTolerations: [{operator: Exists}]
{{- end }}

{{- /* The right to create pods goes only where its guard can be enforced. With dryRunPods: true, that is said of all. */}}
{{- $everywhere := eq (toString .Values.dryRunPods) "true" }}
{{- $guarded := list }}
{{- if and (include "headroom.mayDryRun" .) (not $everywhere) (not .Setup) (.Capabilities.APIVersions.Has "cluster.karmada.io/v1alpha1") }}
{{- range $cluster := (lookup "cluster.karmada.io/v1alpha1" "Cluster" "" "").items }}
{{- range dig "status" "apiEnablements" list $cluster }}
{{- if and (eq .groupVersion "admissionregistration.k8s.io/v1") (contains "validatingadmissionpolicies" (toJson .resources)) }}
{{- $guarded = append $guarded $cluster.metadata.name }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if and (include "headroom.mayDryRun" .) (or $everywhere $guarded .Setup) }}
{{- $name := printf "%s-dry-run" (include "headroom.memberRole" .) }}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: headroom-fleet-dry-run
  {{- if and .Setup (not $everywhere) }}
  annotations: {headroom-k8s.io/guarded-members-only: "true"}
  {{- end }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  resourceSelectors:
    - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, name: {{ $name }}-only}
    - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, name: {{ $name }}-only}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: {{ $name }}}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, name: {{ $name }}}
    - {apiVersion: v1, kind: ServiceAccount, namespace: headroom-dry-runs, name: headroom}
    {{- range $kind := list "Role" "RoleBinding" }}
    {{- range list "token" "authority" }}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: {{ $kind }}, namespace: headroom-dry-runs, name: headroom-fleet-{{ . }}}
    {{- end }}
    {{- end }}
  placement:
    {{- with $guarded }}
    clusterAffinity: {clusterNames: {{ toJson . }}}
    {{- end }}
    clusterTolerations: [{operator: Exists}]
{{- end }}
{{- end }}
