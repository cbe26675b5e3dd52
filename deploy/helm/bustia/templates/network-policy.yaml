{{- if .Values.networkPolicy.enabled }}
# Only the gateway listens on 8080, and only serve on 8081. Outgoing traffic is left open, since destinations and Meta
# have no fixed addresses.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "bustia.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "bustia.labels" (dict "root" .) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - {ports: [{port: 8080}], from: {{ toJson .Values.networkPolicy.gatewayFrom }}}
    {{- with .Values.networkPolicy.serveFrom }}
    - {ports: [{port: 8081}], from: {{ toJson . }}}
    {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - {ports: [{port: 9090}], from: {{ toJson . }}}
    {{- end }}
{{- end }}
