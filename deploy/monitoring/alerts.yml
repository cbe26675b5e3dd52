# Bustia judges its own alarms and exports each as bustia_alarm. These rules pass those on, and add what
# it cannot see from inside. With several namespaces, add your own label to each `by`.
groups:
  - name: bustia
    rules:
      - alert: BustiaWrongSecret
        # From the gateway itself, so that it fires with nothing else running. The alarm outlives a gateway.
        expr: sum(bustia_gateway_unresolved_mismatches) >= 3 or max(bustia_alarm{alarm="wrong_secret"}) == 1
        labels: {severity: critical}
        annotations:
          summary: Meta's webhooks are being refused. Copy the app secret into WHATSAPP_APP_SECRET.

      - alert: BustiaAlarm
        expr: max by (alarm) (bustia_alarm{alarm!~"wrong_secret|forged_signatures|meta_warning|inert_copy|sends_failing|policy_violation|template_paused|quality_drop"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.alarm }} is raised. Run bustia-processor status for the cause and the remedy."

      - alert: BustiaWarning
        expr: max by (alarm) (bustia_alarm{alarm=~"forged_signatures|meta_warning|inert_copy|sends_failing|policy_violation|template_paused|quality_drop"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.alarm }} is raised. Run bustia-processor status for the cause and the remedy."

      - alert: BustiaRefusingWebhooks
        expr: sum(rate(bustia_gateway_requests_total{outcome="unavailable"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Gateways answer 503. NATS is down, or the stream is full.

      - alert: BustiaNoGateway
        expr: absent(bustia_gateway_requests_total)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No gateway can be scraped.

      - alert: BustiaNothingWatching
        expr: absent(bustia_alarm)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No processor can be scraped, so no other alarm can fire.
