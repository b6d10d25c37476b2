{{- if and .Values.dryRunPods (include "headroom.memberRole" .) }}
{{- /* `helm template` knows only a version, and an API server that was built from source has none. */}}
{{- $served := .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" }}
{{- if not (or $served (ge (regexFind "^[0-9]+" .Capabilities.KubeVersion.Minor | atoi) 30)) }}
{{- fail "dryRunPods needs Kubernetes 1.30 or later in the member: without a ValidatingAdmissionPolicy, the estimator could create real pods" }}
{{- end }}
{{- $name := printf "%s-dry-run-only" (include "headroom.memberRole" .) }}
{{- $users := list }}
{{- $groups := list }}
{{- range include "headroom.subjects" . | fromYamlArray }}
{{- if eq .kind "Group" }}
{{- $groups = append $groups .name }}
{{- else if eq .kind "ServiceAccount" }}
{{- $users = append $users (printf "system:serviceaccount:%s:%s" .namespace .name) }}
{{- else }}
{{- $users = append $users .name }}
{{- end }}
{{- end }}
{{- /* RBAC cannot grant a dry run alone, so this takes back the rest of the right to create pods. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  matchConditions:
    - name: by-headroom
      expression: {{ printf "request.userInfo.?username.orValue('') in %s || request.userInfo.?groups.orValue([]).exists(g, g in %s)" (toJson $users) (toJson $groups) | quote }}
  validations:
    - expression: request.?dryRun.orValue(false)
      message: Headroom may create pods only in a dry run
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
