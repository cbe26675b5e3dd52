{{- $gateway := dict "root" . "role" "gateway" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "bustia.metadata" $gateway | nindent 2 }}
data:
  routes: |
    # Gateways read this again, so a new business needs no restart.
    {{- range $business := .Values.businesses }}
    {{- if and (not .accounts) (ne .namespace $.Values.gateway.namespace) }}{{ fail (printf "business %s lists no accounts, so it would get nothing" .namespace) }}{{ end }}
    {{- range .accounts }}
    {{- if not (kindIs "string" .) }}{{ fail "put each account id in quotes, or it is rounded" }}{{ end }}
    {{ . }}={{ $business.namespace }}
    {{- end }}
    {{- end }}

{{- $variables := dict "BUSTIA_ROUTES_FILE" "/run/bustia/routes/routes" "BUSTIA_DRAIN_DELAY" "8s" }}
{{- include "bustia.workload" (merge (dict "command" (list "bustia-gateway") "port" 8080 "variables" $variables) (pick .Values.gateway "replicas" "resources") $gateway) }}

{{- with .Values.ingress }}
{{- if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "bustia.metadata" $gateway | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}]
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - {path: /webhook, pathType: Prefix, backend: {service: {name: {{ include "bustia.name" $gateway }}, port: {name: http}}}}
{{- end }}
{{- end }}
