{{- include "headroom.defaults" . }}
{{- if eq .Values.part "estimator" }}
{{- $host := eq .Values.home "host" }}
{{- $fleet := eq .Values.home "fleet" }}
{{- if $fleet }}
{{- if and .Values.fleet.shards (or .Values.controlPlane.externalName .Values.service.nodePort (dig "check" "address" "" .Values.AsMap)) }}
{{- fail "each shard has its own Service, so controlPlane.externalName, service.nodePort and check.address cannot go with fleet.shards" }}
{{- end }}
{{- end }}
{{- $kubeconfig := include "headroom.kubeconfigSecret" . }}
{{- $stockKubeconfig := printf "%s-kubeconfig" (include "headroom.cluster" .) }}
{{- range $name, $clusters := include "headroom.servers" . | fromYaml }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headroom.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ $name }}}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: {{ $name }}
        {{- include "headroom.labelsWith" (list . (omit .Values.podLabels "app")) | nindent 8 }}
      {{- /* The files of kinds and pools are read only at the start, so a change to them must replace the pods. */}}
      {{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
      {{- with .Values.kinds }}
      {{- $_ := set $annotations "checksum/kinds" (toYaml . | sha256sum) }}
      {{- end }}
      {{- with .Values.nodePools }}
      {{- $_ := set $annotations "checksum/node-pools" (toYaml . | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- if or $host $fleet }}
      automountServiceAccountToken: false
      {{- else }}
      serviceAccountName: headroom
      {{- end }}
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 30 }}
      {{- include "headroom.podSettings" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: {{ $name }}}
        {{- end }}
      containers:
        - name: headroom
          {{- include "headroom.container" . | nindent 10 }}
          args:
            - serve
            {{- if $fleet }}
            - --fleet
            {{- if .Values.controlPlane.externalName }}
            - --advertise-address={{ .Values.controlPlane.externalName }}:{{ .Values.controlPlane.externalPort }}
            {{- else }}
            - --advertise-address={{ $name }}.{{ .Release.Namespace }}.svc
            {{- end }}
            - --member-access={{ .Values.fleet.access }}
            - --drill-interval={{ .Values.fleet.drillInterval }}
            - --resource-models={{ ne (toString .Values.fleet.resourceModels) "false" }}
            - {{ print "--service-namespace=" .Values.fleet.serviceNamespace | quote }}
            {{- with $clusters }}
            - {{ print "--cluster-selector=" . | quote }}
            {{- end }}
            {{- else }}
            - --cluster-name={{ include "headroom.cluster" . }}
            {{- end }}
            {{- if $host }}
            - --kubeconfig=/etc/headroom/member/kubeconfig
            {{- end }}
            {{- if $kubeconfig }}
            - --karmada-kubeconfig=/etc/headroom/control-plane/kubeconfig
            {{- end }}
            {{- if .Values.tls.enabled }}
            - --grpc-auth-cert-file=/etc/headroom/tls/tls.crt
            - --grpc-auth-key-file=/etc/headroom/tls/tls.key
            - --grpc-client-ca-file=/etc/headroom/client-ca/ca.crt
            {{- end }}
            {{- if include "headroom.checks" . }}
            - --webhook-bind-address=:8443
            - --webhook-cert-dir=/etc/headroom/tls
            {{- if dig "check" "spillStaticWeights" false .Values.AsMap }}
            - --spill-static-weights
            {{- end }}
            {{- end }}
            {{- if or (kindIs "bool" .Values.authorize) (include "headroom.setsUp" .) }}
            - --authorize={{ ne (toString .Values.authorize) "false" }}
            {{- end }}
            - --templates={{ .Values.templates }}
            {{- if .Values.kinds }}
            - --kinds=/etc/headroom/kinds/kinds.yaml
            {{- end }}
            {{- if .Values.nodePools }}
            - --node-pools=/etc/headroom/kinds/node-pools.yaml
            {{- end }}
            {{- range $flag, $value := dict "growth" .Values.growth "expendable-room" .Values.expendableRoom }}
            {{- if eq (toString $value) "false" }}
            - --{{ $flag }}=false
            {{- end }}
            {{- end }}
            {{- range $flag, $value := dict "expendable-below" (int .Values.expendableBelow) "unlimited-nodes" (int .Values.unlimitedNodes) "autoscaler-in" .Values.autoscalerNamespace "margin" .Values.margin }}
            {{- with $value }}
            - {{ printf "--%s=%v" $flag . | quote }}
            {{- end }}
            {{- end }}
            {{- if ne (toString .Values.dryRunPods) "auto" }}
            - --dry-run-pods={{ .Values.dryRunPods }}
            {{- end }}
            {{- if not (include "headroom.wakes" .) }}
            - --wake=false
            {{- end }}
            {{- if .Values.publishSummary }}
            {{- $_ := required "publishSummary needs controlPlane.kubeconfig.secretName" $kubeconfig }}
            - --publish-summary
            {{- end }}
            {{- with .Values.ignoredResources }}
            - {{ printf "--ignored-resources=%s" (join "," .) | quote }}
            {{- end }}
            - --quota={{ .Values.quota }}
            - --holds={{ join "," .Values.holds | default "none" }}
            - --hold-ttl={{ .Values.holdTTL }}
            {{- with .Values.arrivalGrace }}
            - --arrival-grace={{ . }}
            {{- end }}
            - --max-staleness={{ .Values.maxStaleness }}
            - --work-budget={{ if $fleet }}{{ .Values.fleet.workBudget }}{{ else }}{{ .Values.workBudget }}{{ end }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
            - --logging-format={{ .Values.logging.format }}
            - --v={{ .Values.logging.verbosity }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 10352}
            - {name: probes, containerPort: 10351}
            - {name: metrics, containerPort: 8080}
            {{- if include "headroom.checks" . }}
            - {name: check, containerPort: 8443}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          # Whole volumes, since the kubelet never updates a subPath mount.
          volumeMounts:
            {{- if $host }}
            - {name: member, mountPath: /etc/headroom/member, readOnly: true}
            {{- end }}
            {{- if $kubeconfig }}
            - {name: control-plane, mountPath: /etc/headroom/control-plane, readOnly: true}
            {{- end }}
            {{- if or .Values.kinds .Values.nodePools }}
            - {name: kinds, mountPath: /etc/headroom/kinds, readOnly: true}
            {{- end }}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /etc/headroom/tls, readOnly: true}
            - {name: client-ca, mountPath: /etc/headroom/client-ca, readOnly: true}
            {{- end }}
      volumes:
        {{- if $host }}
        - name: member
          secret:
            secretName: {{ default $stockKubeconfig .Values.member.kubeconfig.secretName | quote }}
            items:
              - {key: {{ default $stockKubeconfig .Values.member.kubeconfig.key | quote }}, path: kubeconfig}
        {{- end }}
        {{- if $kubeconfig }}
        - name: control-plane
          secret:
            secretName: {{ quote $kubeconfig }}
            items:
              - {key: {{ include "headroom.setsUp" . | empty | ternary .Values.controlPlane.kubeconfig.key "kubeconfig" | quote }}, path: kubeconfig}
        {{- end }}
        {{- if or .Values.kinds .Values.nodePools }}
        - name: kinds
          configMap:
            name: {{ include "headroom.name" . }}-kinds
        {{- end }}
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ include "headroom.tlsSecret" . | quote }}
            items:
              - {key: {{ default "tls.crt" .Values.tls.certificateKey | quote }}, path: tls.crt}
              - {key: {{ default "tls.key" .Values.tls.privateKeyKey | quote }}, path: tls.key}
        - name: client-ca
          secret:
            secretName: {{ default (include "headroom.tlsSecret" .) .Values.tls.clientCA.secretName | quote }}
            items:
              - {key: {{ quote .Values.tls.clientCA.key }}, path: ca.crt}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
