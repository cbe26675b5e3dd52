{{/* Each of these takes a dict of root, role and, but for the gateway, business. */}}

{{- define "bustia.name" -}}
{{- $name := compact (list .root.Release.Name (get (.business | default dict) "namespace") .role) | join "-" | replace "_" "-" -}}
{{- if gt (len $name) 63 }}{{ fail (printf "%s is over 63 characters: shorten the release's name" $name) }}{{ end -}}
{{ $name }}
{{- end }}

{{- define "bustia.labels" -}}
app.kubernetes.io/name: bustia
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .role }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- with .business }}
business: {{ .namespace | quote }}
{{- end }}
{{- end }}

{{- define "bustia.metadata" -}}
name: {{ include "bustia.name" . }}
labels: {{- include "bustia.labels" . | nindent 2 }}
{{- end }}

{{/* Also takes command, resources, variables, and port if it has one. */}}
{{- define "bustia.pod" -}}
{{- $values := .root.Values }}
{{- $owner := .business | default $values.gateway }}
{{- $fixed := dict "BUSTIA_NAMESPACE" $owner.namespace "BUSTIA_SECRETS_DIR" "/run/bustia/secrets" "BUSTIA_OPS_LISTEN" "0.0.0.0:9090" }}
{{- with .port }}{{ $_ := set $fixed "BUSTIA_LISTEN" (printf "0.0.0.0:%d" .) }}{{ end -}}
metadata:
  labels: {{- include "bustia.labels" . | nindent 4 }}
spec:
  automountServiceAccountToken: false
  # A Service called bustia or nats would otherwise add variables that look like settings.
  enableServiceLinks: false
  terminationGracePeriodSeconds: 40
  {{- with $values.image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
  {{- if eq .role "migrate" }}
  restartPolicy: Never
  {{- else }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "bustia.labels" . | nindent 10 }}
  {{- end }}
  containers:
    - name: {{ .role }}
      image: "{{ required "set image.repository" $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}"
      command: {{ toJson .command }}
      env:
        {{- range $name, $value := mergeOverwrite (dict) .variables $values.settings ($owner.settings | default dict) $fixed }}
        - {name: {{ $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
        {{- end }}
      {{- with $owner.environmentSecret }}
      envFrom: [{secretRef: {name: {{ quote . }}}}]
      {{- end }}
      {{- if ne .role "migrate" }}
      ports:
        - {name: ops, containerPort: 9090}
        {{- with .port }}
        - {name: http, containerPort: {{ . }}}
        {{- end }}
      livenessProbe: {httpGet: {path: /healthz, port: ops}, initialDelaySeconds: 5, periodSeconds: 10, timeoutSeconds: 3}
      {{- /* The console must stay reachable while a server is down, to say so. */}}
      readinessProbe: {httpGet: {path: {{ eq .role "serve" | ternary "/healthz" "/readyz" }}, port: ops}, periodSeconds: 2, failureThreshold: 2}
      {{- end }}
      resources: {{ toJson .resources }}
      securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: secrets, mountPath: /run/bustia/secrets, readOnly: true}
        {{- if eq .role "gateway" }}
        - {name: routes, mountPath: /run/bustia/routes, readOnly: true}
        {{- end }}
  volumes:
    - {name: secrets, secret: {secretName: {{ required "the gateway and each business need a secret" $owner.secret | quote }}}}
    {{- if eq .role "gateway" }}
    - {name: routes, configMap: {name: {{ include "bustia.name" . }}}}
    {{- end }}
{{- end }}

{{/* A Deployment, its disruption budget, and its Service if it has a port. With no replicas, something else sets them. */}}
{{- define "bustia.workload" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "bustia.metadata" . | nindent 2 }}
spec:
  {{- if hasKey . "replicas" }}
  replicas: {{ .replicas }}
  {{- end }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector:
    matchLabels: {{- include "bustia.labels" . | nindent 6 }}
  template: {{- include "bustia.pod" . | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "bustia.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "bustia.labels" . | nindent 6 }}
{{- if .port }}
---
apiVersion: v1
kind: Service
metadata: {{- include "bustia.metadata" . | nindent 2 }}
spec:
  selector: {{- include "bustia.labels" . | nindent 4 }}
  ports: [{name: http, port: {{ .port }}, targetPort: http}]
{{- end }}
{{- end }}
