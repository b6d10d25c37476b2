{{/*
Fills in the values whose defaults depend on others. Each template begins with this. A values file that says `home: fleet`
and brings its own kubeconfig was written for direct access.
*/}}
{{- define "headroom.defaults" -}}
{{- $byHand := and (eq .Values.home "fleet") (or (ne .Values.part "estimator") .Values.controlPlane.kubeconfig.secretName) }}
{{- $_ := set .Values.fleet "access" (.Values.fleet.access | default (empty $byHand | ternary "proxy" "direct")) }}
{{- $_ := set .Values "home" (.Values.home | default (empty .Values.clusterName | ternary "fleet" "member")) }}
{{- end }}

{{/* Whom the release is for: one member, or the fleet. */}}
{{- define "headroom.cluster" -}}
{{- if or (eq .Values.home "fleet") (eq .Values.part "doctor") -}}
fleet
{{- else -}}
{{ required "set clusterName to the member cluster's name in Karmada" .Values.clusterName }}
{{- end -}}
{{- end }}

{{/* The name that karmada-scheduler looks for. */}}
{{- define "headroom.stockName" -}}
karmada-scheduler-estimator-{{ include "headroom.cluster" . }}
{{- end }}

{{/* The estimator's own objects. */}}
{{- define "headroom.name" -}}
{{- if eq .Values.home "member" -}}
headroom
{{- else if or (eq .Values.home "fleet") .Values.ownName -}}
{{ include "headroom.qualifiedName" . }}
{{- else -}}
{{ include "headroom.stockName" . }}
{{- end -}}
{{- end }}

{{/* The name of each Deployment and its Service, with the selector of its clusters. */}}
{{- define "headroom.servers" -}}
{{- $name := include "headroom.name" . }}
{{- if and (eq .Values.home "fleet") .Values.fleet.shards }}
{{- range $shard, $selector := .Values.fleet.shards }}
{{ $name }}-{{ $shard }}: {{ quote $selector }}
{{- end }}
{{- else }}
{{ $name }}: ""
{{- end }}
{{- end }}

{{/* Objects that stand beside those of other members. */}}
{{- define "headroom.qualifiedName" -}}
headroom-{{ include "headroom.cluster" . }}
{{- end }}

{{/* Selects the pods of all servers. */}}
{{- define "headroom.selector" -}}
{{- if eq .Values.home "fleet" -}}
app.kubernetes.io/name: headroom
cluster: fleet
{{- else -}}
app: {{ include "headroom.name" . }}
{{- end -}}
{{- end }}

{{- define "headroom.labels" -}}
app.kubernetes.io/name: headroom
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
cluster: {{ include "headroom.cluster" . | quote }}
{{- end }}

{{/* Takes a list of the chart's context and a user's labels. The chart's own labels win. */}}
{{- define "headroom.labelsWith" -}}
{{ merge (include "headroom.labels" (first .) | fromYaml) (last .) | toYaml }}
{{- end }}

{{- define "headroom.tlsSecret" -}}
{{- if .Values.tls.secretName -}}
{{ .Values.tls.secretName }}
{{- else if not (or (eq .Values.home "member") .Values.tls.certManager.enabled (include "headroom.setsUp" .)) -}}
karmada-scheduler-estimator-cert
{{- else -}}
{{ include "headroom.name" . }}-tls
{{- end -}}
{{- end }}

{{/* The Secret with the server's kubeconfig for Karmada, if it has one. */}}
{{- define "headroom.kubeconfigSecret" -}}
{{ include "headroom.setsUp" . | empty | ternary .Values.controlPlane.kubeconfig.secretName "headroom-fleet-kubeconfig" }}
{{- end }}

{{/* The names and addresses by which the servers are reached. */}}
{{- define "headroom.hosts" -}}
{{- $hosts := list }}
{{- range $name, $_ := include "headroom.servers" . | fromYaml }}
{{- $service := printf "%s.%s.svc" $name $.Release.Namespace }}
{{- $hosts = concat $hosts (list $service (print $service ".cluster.local")) }}
{{- end }}
{{- $check := dig "check" "address" "" .Values.AsMap | splitList ":" | first }}
{{- concat $hosts (list .Values.controlPlane.externalName $check) | compact | uniq | toYaml }}
{{- end }}

{{/* What the servers' pods and the Jobs' have in common. */}}
{{- define "headroom.podSettings" -}}
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Likewise for their containers. */}}
{{- define "headroom.container" -}}
{{- with .Values.image }}
{{- $version := empty .digest | ternary (printf ":%s" (default $.Chart.AppVersion .tag)) (printf "@%s" .digest) -}}
image: {{ print .repository $version | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* "true" if this release holds objects that Karmada sends to every member. */}}
{{- define "headroom.propagates" -}}
{{- if and (eq .Values.home "fleet") (eq .Values.part "control-plane") -}}
true
{{- end -}}
{{- end }}

{{/* "true" if the estimator needs a role on the control plane. */}}
{{- define "headroom.readsControlPlane" -}}
{{- if or (eq .Values.home "fleet") .Values.templates (has "bindings" .Values.holds) .Values.publishSummary -}}
true
{{- end -}}
{{- end }}

{{/* The name of the member's role, if this release holds it. */}}
{{- define "headroom.memberRole" -}}
{{- if and (eq .Values.part "member-access") (ne .Values.home "host") -}}
{{ fail "part member-access is for home host: for the others, part estimator or control-plane has the role" }}
{{- end -}}
{{- if or (eq .Values.part "member-access") (and (eq .Values.part "estimator") (eq .Values.home "member")) -}}
headroom
{{- else if and (include "headroom.propagates" .) (eq .Values.fleet.access "proxy") -}}
headroom-fleet-member
{{- end -}}
{{- end }}

{{/* Who the estimator is to the API server that this part is for. */}}
{{- define "headroom.subjects" -}}
{{- $given := get (dict "control-plane" .Values.controlPlane.subjects "member-access" .Values.member.subjects) .Values.part }}
{{- $account := eq .Values.part "control-plane" | ternary (include "headroom.qualifiedName" .) "headroom" }}
{{- $given | default (list (dict "kind" "ServiceAccount" "name" $account "namespace" .Release.Namespace)) | toYaml }}
{{- end }}

{{/*
"true" if the API server has ValidatingAdmissionPolicies. `helm template` knows only a version, and an
API server that was built from source has none. For the Jobs, .Setup says.
*/}}
{{- define "headroom.hasPolicies" -}}
{{- $served := .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" }}
{{- if dig "policies" (or $served (ge (regexFind "^[0-9]+" .Capabilities.KubeVersion.Minor | atoi) 30)) (.Setup | default dict) -}}
true
{{- end -}}
{{- end }}

{{/* "true" if this release holds the right to make dry runs in a member. It is never given without its policy. */}}
{{- define "headroom.mayDryRun" -}}
{{- if and .Values.dryRunPods (include "headroom.memberRole" .) -}}
{{- if and (eq (toString .Values.dryRunPods) "true") (not (include "headroom.hasPolicies" .)) -}}
{{ fail "dryRunPods needs Kubernetes 1.30 or later in the member: without a ValidatingAdmissionPolicy, the estimator could create real pods" }}
{{- end -}}
{{ include "headroom.hasPolicies" . }}
{{- end -}}
{{- end }}

{{/* "true" unless waking is turned off. Values that `helm upgrade --reuse-values` has kept may lack the key. */}}
{{- define "headroom.wakes" -}}
{{- if dig "wake" true .Values.AsMap -}}
true
{{- end -}}
{{- end }}

{{/* "true" if this release holds the right to wake bindings. It is never given without its policy. */}}
{{- define "headroom.mayWake" -}}
{{- if and (include "headroom.propagates" .) (include "headroom.wakes" .) -}}
{{ include "headroom.hasPolicies" . }}
{{- end -}}
{{- end }}

{{/* "true" if the server has the commit check. */}}
{{- define "headroom.checks" -}}
{{- if and (eq .Values.home "fleet") (dig "check" "enabled" true .Values.AsMap) .Values.tls.enabled (has "bindings" .Values.holds) -}}
true
{{- end -}}
{{- end }}

{{/* Gives .subjects, or else a fleet server, .rule in .namespace, by a Role that ends in .name. .root is the chart's context. */}}
{{- define "headroom.role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-fleet-{{ .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "headroom.labels" .root | nindent 4 }}
rules:
  - {{ toJson .rule }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-fleet-{{ .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "headroom.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: headroom-fleet-{{ .name }}
subjects: {{- .subjects | default (include "headroom.subjects" .root | fromYamlArray) | toYaml | nindent 2 }}
{{- end }}

{{/*
The policy .name, which denies the estimator every request under .rule that fails .allowed, with .message.
It holds for the subjects in .also too, and passes over one for which .exempt holds. .root is the chart's context.
*/}}
{{- define "headroom.policy" -}}
{{- $users := list }}
{{- $groups := list }}
{{- range concat (include "headroom.subjects" .root | fromYamlArray) (.also | default list) }}
{{- if eq .kind "Group" }}
{{- $groups = append $groups .name }}
{{- else if eq .kind "ServiceAccount" }}
{{- $users = append $users (printf "system:serviceaccount:%s:%s" .namespace .name) }}
{{- else }}
{{- $users = append $users .name }}
{{- end }}
{{- end }}
{{- $ours := printf "request.userInfo.?username.orValue('') in %s || request.userInfo.?groups.orValue([]).exists(g, g in %s)" (toJson $users) (toJson $groups) }}
{{- with .exempt }}
{{- $ours = printf "(%s) && !(%s)" $ours . }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels: {{- include "headroom.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {{ toJson .rule }}
  matchConditions:
    - name: by-headroom
      expression: {{ quote $ours }}
  validations:
    - expression: {{ quote .allowed }}
      message: {{ .message }}
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels: {{- include "headroom.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}

{{/* Rules with .verbs for every row of the table of kinds. .root is the chart's context. */}}
{{- define "headroom.kindRules" -}}
{{- $resources := dict
  "" (list "replicationcontrollers")
  "apps" (list "daemonsets")
  "apps.kruise.io" (list "clonesets" "statefulsets")
  "argoproj.io" (list "rollouts")
  "batch.volcano.sh" (list "jobs")
  "flink.apache.org" (list "flinkdeployments")
  "jobset.x-k8s.io" (list "jobsets")
  "kubeflow.org" (list "mpijobs" "pytorchjobs" "tfjobs")
  "leaderworkerset.x-k8s.io" (list "leaderworkersets")
  "ray.io" (list "rayclusters" "rayjobs" "rayservices")
  "sparkoperator.k8s.io" (list "sparkapplications")
-}}
{{- range .root.Values.kinds }}
{{- $_ := set $resources .group (append (get $resources .group | default list) .resource | uniq) }}
{{- end }}
{{- range $group, $names := $resources }}
- apiGroups: [{{ quote $group }}]
  resources: {{ toJson $names }}
  verbs: {{ toJson $.verbs }}
{{- end }}
{{- end }}

{{/*
Binds the ClusterRole .name to .subjects, or else to a new service account of that name. With
.token, the account gets a token for use from another cluster. .root is the chart's context.
*/}}
{{- define "headroom.grant" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .name }}
  labels: {{- include "headroom.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .name }}
{{- if .subjects }}
subjects: {{- toYaml .subjects | nindent 2 }}
{{- else }}
subjects:
  - kind: ServiceAccount
    name: {{ .name }}
    namespace: {{ .root.Release.Namespace | quote }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "headroom.labels" .root | nindent 4 }}
{{- if .token }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ .name }}-token
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "headroom.labels" .root | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ .name }}
{{- end }}
{{- end }}
{{- end }}
