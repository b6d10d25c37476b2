{{/* "true" if this release prepares the control plane itself, with Jobs. */}}
{{- define "headroom.setsUp" -}}
{{- if and (eq .Values.part "estimator") (eq .Values.home "fleet") (not .Values.controlPlane.kubeconfig.secretName) -}}
true
{{- end -}}
{{- end }}

{{/* "true" if those Jobs also get the server its certificate. */}}
{{- define "headroom.issues" -}}
{{- if and (include "headroom.setsUp" .) .Values.tls.enabled (not .Values.tls.secretName) (not .Values.tls.certManager.enabled) -}}
true
{{- end -}}
{{- end }}

{{/* The objects of part control-plane, for a Karmada API server with or without .policies. .root is the chart's context. */}}
{{- define "headroom.controlPlaneObjects" -}}
{{- $context := pick .root "Release" "Chart" "Files" "Capabilities" "Template" }}
{{- $_ := set $context "Values" (deepCopy .root.Values) }}
{{- $_ := set $context.Values "part" "control-plane" }}
{{- $_ := set $context "Setup" (dict "policies" .policies) }}
{{- if and (not .policies) $context.Values.dryRunPods }}
{{- $_ := set $context.Values "dryRunPods" "auto" }}
{{- end }}
{{- range list "access" "check" "controlplane" "dryrun" "feedback" "fleet" "member" }}
---
{{ include (printf "%s/%s.yaml" $context.Template.BasePath .) $context }}
{{- end }}
{{- end }}

{{/*
The Secrets that may have the kubeconfig of Karmada's administrator, each with its key. Only a Helm that can look at the
host narrows them down, and finds a Karmada of another name.
*/}}
{{- define "headroom.adminSecrets" -}}
{{- $given := dig "setup" "kubeconfig" dict .Values.AsMap }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace "" }}
{{- if $given.secretName }}
{{ $given.secretName }}: {{ $given.key | default "kubeconfig" }}
{{- else if not (hasKey $stored "items") }}
karmada-admin-config: karmada.config
karmada-controller-manager-config: karmada.config
karmada-kubeconfig: kubeconfig
{{- else }}
{{- $names := list }}
{{- range $stored.items }}
{{- $names = append $names .metadata.name }}
{{- end }}
{{- /* The operator's, that of karmadactl init, and that of Karmada's chart, which has a NAME-cert unlike a member's. */}}
{{- $found := dict }}
{{- range $pattern := list "-admin-config$" "^karmada-controller-manager-config$" "-kubeconfig$" "^kubeconfig$" }}
{{- if not $found }}
{{- range $stored.items }}
{{- $name := .metadata.name }}
{{- $isMembers := and (hasSuffix "-kubeconfig" $name) (ne $name "karmada-kubeconfig") (not (has (print (trimSuffix "kubeconfig" $name) "cert") $names)) }}
{{- range keys (pick (.data | default dict) "karmada.config" "kubeconfig") }}
{{- if and (regexMatch $pattern $name) (not $isMembers) }}
{{- $_ := set $found $name . }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if ne (len $found) 1 }}
{{- fail (printf "the namespace %s has %d Secrets that look like the kubeconfig of Karmada's administrator: install into Karmada's namespace on its host, or name the Secret in setup.kubeconfig. For one member, set clusterName" .Release.Namespace (len $found)) }}
{{- end }}
{{ toYaml $found }}
{{- end }}
{{- end }}

{{/* What a Job of .name needs beside it, with .annotations. It may delete .cronJob, if that is given. .root is the chart's context. */}}
{{- define "headroom.setupNeeds" -}}
{{- $metadata := dict "name" .name "namespace" .root.Release.Namespace "labels" (include "headroom.labels" .root | fromYaml) "annotations" .annotations | toYaml | nindent 2 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      - {{ include "headroom.kubeconfigSecret" .root }}
      {{- if include "headroom.issues" .root }}
      - {{ include "headroom.tlsSecret" .root }}
      {{- end }}
    verbs: [get, create, patch, delete]
  {{- with .cronJob }}
  - apiGroups: [batch]
    resources: [cronjobs]
    resourceNames: [{{ . }}]
    verbs: [delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .name }}}
subjects: [{kind: ServiceAccount, name: {{ .name }}, namespace: {{ quote .root.Release.Namespace }}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata }}
data:
  with-policies.yaml: {{ include "headroom.controlPlaneObjects" (dict "root" .root "policies" true) | quote }}
  without-policies.yaml: {{ include "headroom.controlPlaneObjects" (dict "root" .root "policies" false) | quote }}
{{- end }}

{{/* The spec of a Job that uses the objects of .name, with .args more. .root is the chart's context. */}}
{{- define "headroom.setupJob" -}}
{{- $name := .name }}
{{- $args := .args }}
{{- with .root }}
{{- $admins := include "headroom.adminSecrets" . | fromYaml -}}
backoffLimit: 2
activeDeadlineSeconds: 280
template:
  metadata:
    labels: {{- merge (dict "app.kubernetes.io/name" "headroom-setup") (include "headroom.labelsWith" (list . (omit .Values.podLabels "app")) | fromYaml) | toYaml | nindent 6 }}
  spec:
    restartPolicy: Never
    serviceAccountName: {{ $name }}
    {{- include "headroom.podSettings" . | nindent 4 }}
    containers:
      - name: setup
        {{- include "headroom.container" . | nindent 8 }}
        args:
          - setup
          {{- range $secret, $key := $admins }}
          - --admin-kubeconfig=/etc/headroom/admin/{{ $secret }}/kubeconfig
          {{- end }}
          - --objects=/etc/headroom/objects
          - {{ print "--service-namespace=" .Values.fleet.serviceNamespace | quote }}
          {{- range include "headroom.hosts" . | fromYamlArray }}
          - --host={{ . }}
          {{- end }}
          - --namespace={{ .Release.Namespace }}
          - --kubeconfig-secret={{ include "headroom.kubeconfigSecret" . }}
          {{- if include "headroom.issues" . }}
          - --tls-secret={{ include "headroom.tlsSecret" . }}
          {{- end }}
          {{- if dig "deleteReservations" false .Values.AsMap }}
          - --delete-reservations
          {{- end }}
          {{- range $args }}
          - {{ . }}
          {{- end }}
        terminationMessagePolicy: FallbackToLogsOnError
        resources: {requests: {cpu: 50m, memory: 64Mi}}
        volumeMounts:
          - {name: objects, mountPath: /etc/headroom/objects, readOnly: true}
          {{- range $i, $secret := keys $admins | sortAlpha }}
          - {name: admin-{{ $i }}, mountPath: /etc/headroom/admin/{{ $secret }}, readOnly: true}
          {{- end }}
    volumes:
      - {name: objects, configMap: {name: {{ $name }}}}
      {{- range $i, $secret := keys $admins | sortAlpha }}
      - name: admin-{{ $i }}
        secret: {secretName: {{ quote $secret }}, optional: true, items: [{key: {{ get $admins $secret | quote }}, path: kubeconfig}]}
      {{- end }}
{{- end }}
{{- end }}
