{{- if and .Values.dryRunPods (include "headroom.inMember" .) }}
{{- /* `helm template` knows only a version, and an API server that was built from source has none. */}}
{{- $served := .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" }}
{{- if not (or $served (ge (regexFind "^[0-9]+" .Capabilities.KubeVersion.Minor | atoi) 30)) }}
{{- fail "dryRunPods needs Kubernetes 1.30 or later in the member: without a ValidatingAdmissionPolicy, the estimator could create real pods" }}
{{- end }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" "headroom" "namespace" .Release.Namespace) }}
{{- if and (eq .Values.part "member-access") .Values.member.subjects }}
{{- $subjects = .Values.member.subjects }}
{{- end }}
{{- $users := list }}
{{- $groups := list }}
{{- range $subjects }}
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
  name: headroom-dry-run-only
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
  name: headroom-dry-run-only
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  policyName: headroom-dry-run-only
  validationActions: [Deny]
{{- end }}
