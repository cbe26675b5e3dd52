{{- if .Values.monitoring.enabled }}
{{- $labels := merge (include "bustia.labels" (dict "root" .) | fromYaml) .Values.monitoring.labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: {{ quote .Release.Name }}, labels: {{ toJson $labels }}}
spec:
  selector:
    matchLabels: {{- include "bustia.labels" (dict "root" .) | nindent 6 }}
  podTargetLabels: [business]
  podMetricsEndpoints: [{port: ops, path: /metrics}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: {{ quote .Release.Name }}, labels: {{ toJson $labels }}}
spec: {{- .Files.Get "alerts.yml" | replace "by (alarm)" "by (business, alarm)" | nindent 2 }}
{{- end }}
