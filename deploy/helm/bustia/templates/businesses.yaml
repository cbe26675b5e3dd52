{{- range .Values.businesses }}
{{- $own := dict "root" $ "business" . "variables" (dict "BUSTIA_AUTO_MIGRATE" "false") }}
{{- $archive := required "set each business's archive to s3://bucket/prefix, or to none" .archive }}
{{- if hasPrefix "s3://" $archive }}{{ $_ := set $own.variables "BUSTIA_ARCHIVE" $archive }}
{{- else if ne $archive "none" }}{{ fail "a business's archive must be s3://bucket/prefix, or none" }}{{ end }}
{{- $scaling := $.Values.processor.autoscaling }}

{{- $migrate := merge (dict "role" "migrate" "command" (list "bustia-processor" "migrate") "resources" $.Values.watch.resources) $own }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "bustia.metadata" $migrate | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template: {{- include "bustia.pod" $migrate | nindent 4 }}

{{- $processor := merge (dict "role" "processor" "command" (list "bustia-processor") "resources" $.Values.processor.resources) $own }}
{{- if not $scaling.enabled }}{{ $_ := set $processor "replicas" $.Values.processor.replicas }}{{ end }}
{{- include "bustia.workload" $processor }}

{{- include "bustia.workload" (merge (dict "role" "watch" "command" (list "bustia-processor" "watch") "replicas" 1) (pick $.Values.watch "resources") $own) }}

{{- if $.Values.serve.enabled }}
{{- include "bustia.workload" (merge (dict "role" "serve" "command" (list "bustia-processor" "serve") "port" 8081) (pick $.Values.serve "replicas" "resources") $own) }}
{{- end }}

{{- if $scaling.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "bustia.metadata" $processor | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "bustia.name" $processor }}}
  minReplicaCount: {{ max 1 $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: {{ required "set processor.autoscaling.natsMonitoring" $scaling.natsMonitoring | quote }}
        account: {{ quote $scaling.natsAccount }}
        stream: {{ upper .namespace | quote }}
        consumer: processor
        lagThreshold: {{ int $scaling.backlogPerReplica | quote }}
{{- end }}
{{- end }}
