rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: scanners and a short outage fire nothing
    interval: 1m
    input_series:
      - {series: 'bustia_gateway_requests_total{outcome="unsigned"}', values: 0+500x10}
      - {series: 'bustia_gateway_requests_total{outcome="unavailable"}', values: 0 0 9+0x8}
      - {series: bustia_gateway_unresolved_mismatches, values: 2+0x10}
      - {series: 'bustia_alarm{alarm="backlog"}', values: 0+0x10}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[10m])', eval_time: 10m, exp_samples: []}

  - name: a wrong secret fires once, however it is spread over gateways
    interval: 1m
    input_series:
      - {series: 'bustia_gateway_unresolved_mismatches{instance="a"}', values: 2 2}
      - {series: 'bustia_gateway_unresolved_mismatches{instance="b"}', values: 1 1}
      - {series: 'bustia_alarm{alarm="wrong_secret"}', values: 1 1}
    alert_rule_test:
      - {alertname: BustiaAlarm, eval_time: 1m, exp_alerts: []}
      - alertname: BustiaWrongSecret
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Meta's webhooks are being refused. Copy the app secret into WHATSAPP_APP_SECRET.

  - name: an alarm pages once, however many processors see it, and a warning does not page
    interval: 1m
    input_series:
      - {series: 'bustia_alarm{alarm="backlog", instance="a"}', values: 0 1}
      - {series: 'bustia_alarm{alarm="backlog", instance="b"}', values: 0 1}
      - {series: 'bustia_alarm{alarm="template_paused", instance="b"}', values: 0 1}
    alert_rule_test:
      - alertname: BustiaWarning
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, alarm: template_paused}
            exp_annotations:
              summary: template_paused is raised. Run bustia-processor status for the cause and the remedy.
      - alertname: BustiaAlarm
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, alarm: backlog}
            exp_annotations:
              summary: backlog is raised. Run bustia-processor status for the cause and the remedy.

  - name: lasting refusals fire
    interval: 1m
    input_series:
      - {series: 'bustia_gateway_requests_total{outcome="unavailable"}', values: 0+10x10}
    alert_rule_test:
      - alertname: BustiaRefusingWebhooks
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Gateways answer 503. NATS is down, or the stream is full.

  - name: silence from everything fires
    interval: 1m
    alert_rule_test:
      - alertname: BustiaNoGateway
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No gateway can be scraped.}
      - alertname: BustiaNothingWatching
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No processor can be scraped, so no other alarm can fire."}
