# PostgreSQL and NATS are your own. docs/deployment.md shows an install.

image:
  # Required: where you pushed the image.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullSecrets: []

# Variables from docs/settings.md, for every pod.
settings:
  BUSTIA_LOG_FORMAT: json

gateway:
  replicas: 2
  # An existing Secret with the keys WHATSAPP_APP_SECRET, WHATSAPP_VERIFY_TOKEN and NATS_URL.
  secret: bustia-gateway
  # Takes the webhooks of accounts that no business lists.
  namespace: whatsapp
  settings: {}
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 128Mi}

# Each has its own namespace, database, processors, watch and serve.
businesses:
  - namespace: whatsapp
    # An existing Secret with DATABASE_URL and NATS_URL, BUSTIA_API_TOKEN for serve, and any other secret setting.
    secret: bustia-whatsapp
    # Required: s3://bucket/prefix, or none. Without an archive, losing NATS loses all history that is not in the database.
    archive: ""
    # The ids of its WhatsApp Business Accounts, in quotes.
    accounts: []
    # An existing Secret whose keys become variables, for AWS_*.
    environmentSecret: ""
    settings: {}

processor:
  # Unused with autoscaling.
  replicas: 2
  resources:
    requests: {cpu: 200m, memory: 128Mi}
    limits: {memory: 512Mi}
  # Needs KEDA.
  autoscaling:
    enabled: false
    # Required: host:port of NATS's HTTP monitoring.
    natsMonitoring: ""
    natsAccount: "$G"
    # At least 1, since processors also deliver events and send.
    minReplicas: 1
    maxReplicas: 4
    # One more processor for each so many waiting webhooks.
    backlogPerReplica: 5000

watch:
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 128Mi}

serve:
  enabled: false
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}

ingress:
  # Set a host to route its /webhook to the gateways.
  host: ""
  className: ""
  tlsSecret: ""
  # Allow bodies of 4 MB here.
  annotations: {}

networkPolicy:
  enabled: true
  # Each is a list of NetworkPolicy peers. The gateway's port is open to all if its list is empty.
  gatewayFrom: []
  serveFrom: [{podSelector: {}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]

# A PodMonitor and the alert rules. Needs the Prometheus Operator.
monitoring:
  enabled: false
  labels: {}
