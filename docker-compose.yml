# Settings come from .env; start from deploy/env.example. See docs/deployment.md.

x-service: &service
  image: bustia
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  # Longer than a request or a batch takes to finish.
  stop_grace_period: 30s
  depends_on: [nats, postgres]
  healthcheck: &healthcheck
    test: [CMD, bustia-processor, healthcheck]
    interval: 10s
    start_period: 10s

# A name with no value is passed on only if you set it.
x-stream-settings: &stream-settings
  NATS_URL: nats://nats:4222
  BUSTIA_OPS_LISTEN: 0.0.0.0:9090
  BUSTIA_NAMESPACE:
  BUSTIA_STREAM_MAX_AGE:
  BUSTIA_STREAM_MAX_BYTES:
  BUSTIA_LOG_FORMAT:
  BUSTIA_LOG_LEVEL:

x-processor-settings: &processor-settings
  <<: *stream-settings
  DATABASE_URL: "host=postgres port=5432 user=postgres password='${POSTGRES_PASSWORD:?set it in .env}'"
  BUSTIA_MEDIA_STORE: ${BUSTIA_MEDIA_STORE:-/var/lib/bustia/media}
  BUSTIA_ALERT_URL:
  BUSTIA_HEARTBEAT_URL:
  BUSTIA_ALARM_BACKLOG_AGE:
  BUSTIA_ALARM_SILENCE:
  BUSTIA_AUTO_MIGRATE:
  BUSTIA_ERASURE_KEY:
  BUSTIA_EVENT_RETRY_WAITS:
  BUSTIA_MEDIA_MAX_BYTES:
  BUSTIA_RETENTION:
  BUSTIA_STOP_WORDS:
  WHATSAPP_GRAPH_TOKEN:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_ENDPOINT:
  AWS_REGION:

services:
  gateway:
    <<: *service
    command: [bustia-gateway]
    depends_on: [nats]
    environment:
      <<: *stream-settings
      BUSTIA_LISTEN: 0.0.0.0:8080
      WHATSAPP_APP_SECRET: ${WHATSAPP_APP_SECRET:?set it in .env}
      WHATSAPP_VERIFY_TOKEN: ${WHATSAPP_VERIFY_TOKEN:?set it in .env}
    ports: ["${GATEWAY_PUBLISH:-8080}:8080"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, bustia-gateway, healthcheck]

  processor:
    <<: *service
    command: [bustia-processor]
    environment: *processor-settings
    volumes: ["media:/var/lib/bustia/media"]

  # Processors raise alarms too. This one is there to say that none is running.
  watch:
    <<: *service
    command: [bustia-processor, watch]
    environment: *processor-settings
    volumes: ["media:/var/lib/bustia/media:ro"]

  console:
    <<: *service
    profiles: [console]
    command: [bustia-processor, serve]
    environment:
      <<: *processor-settings
      BUSTIA_LISTEN: 0.0.0.0:8081
      BUSTIA_API_TOKEN:
    ports: ["127.0.0.1:8081:8081"]
    volumes: ["media:/var/lib/bustia/media:ro"]

  caddy:
    profiles: [https]
    image: caddy:2-alpine
    restart: unless-stopped
    depends_on: [gateway]
    environment:
      WEBHOOK_DOMAIN:
    ports: ["80:80", "443:443"]
    volumes: ["./deploy/Caddyfile:/etc/caddy/Caddyfile:ro", "caddy:/data"]

  nats:
    image: nats:2.15-alpine
    restart: unless-stopped
    command: [--config, /etc/nats/bustia.conf]
    volumes: ["./deploy/nats.conf:/etc/nats/bustia.conf:ro", "nats:/data"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
      interval: 10s

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 10s

volumes:
  caddy:
  media:
  nats:
  postgres:
