{{/* What is left to do for the Karmada in the release's namespace, as commands. */}}
{{- define "headroom.todo" -}}
{{- $kubectl := printf "kubectl -n %s" .Release.Namespace }}
{{- $stock := list }}
{{- $clients := list }}
{{- $scheduler := dict }}
{{- range (lookup "apps/v1" "Deployment" .Release.Namespace "").items }}
{{- $container := first .spec.template.spec.containers }}
{{- $words := concat ($container.command | default list) ($container.args | default list) }}
{{- $program := base (first $words | default "") }}
{{- if eq $program "karmada-scheduler-estimator" }}
{{- $stock = append $stock .metadata.name }}
{{- else if has $program (list "karmada-scheduler" "karmada-descheduler") }}
{{- $clients = append $clients .metadata.name }}
{{- end }}
{{- if eq $program "karmada-scheduler" }}
{{- $scheduler = dict "name" .metadata.name "words" $words "field" ($container.args | empty | ternary "command" "args") }}
{{- end }}
{{- end }}
{{- $flag := "--enable-scheduler-estimator" }}
{{- $gate := "CustomizedClusterResourceModeling=false" }}
{{- $add := printf `%s patch deployment %v --type=json -p '[{"op":"add","path":"/spec/template/spec/containers/0/%v/-","value":"%%s"}]'` $kubectl $scheduler.name $scheduler.field }}
{{- if not $scheduler }}

No karmada-scheduler was found here. Start it with {{ $flag }}=true and its certificates, as docs/install.md says.
{{- else if not (or (has $flag $scheduler.words) (has (print $flag "=true") $scheduler.words)) }}

Have the scheduler ask Headroom. With Karmada's chart, also set its scheduler.enableSchedulerEstimator, so that this lasts.
  {{ printf $add (print $flag "=true") }}
{{- end }}
{{- $modelled := and $scheduler (not (contains $gate (join " " $scheduler.words))) }}
{{- if and $scheduler (not .Values.publishSummary) (or $modelled .Values.fleet.resourceModels) }}

Keep Karmada's resource models from capping Headroom's answers.
  {{- if $modelled }}
  {{ printf $add (print "--feature-gates=" $gate) }}
  {{- end }}
  {{- if .Values.fleet.resourceModels }}
  helm upgrade {{ .Release.Name }} deploy/chart -n {{ .Release.Namespace }} --reuse-values --set fleet.resourceModels=false
  {{- end }}
{{- end }}
{{- if and $stock $clients }}

Once `headroom doctor` shows that every member is read, move Karmada over from the stock estimators. Then you can delete those.
  {{- range $name, $_ := include "headroom.servers" . | fromYaml }}
  {{ $kubectl }} rollout status deployment {{ $name }}
  {{- end }}
  {{ $kubectl }} rollout restart deployment {{ join " " $clients }}
{{- end }}
{{- if .Values.publishSummary }}

Once Headroom runs, start karmada-controller-manager with --enable-cluster-resource-modeling=false.
{{- end }}

Check the install:
  headroom doctor --context karmada-apiserver
{{- end }}
