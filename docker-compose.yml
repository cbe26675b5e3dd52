# Settings come from .env; start from deploy/env.example. See docs/deployment.md.

x-logged: &logged
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "5"}

x-service: &service
  <<: *logged
  # The gateway's entry builds it.
  image: bustia
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than a request, a batch or a call to Meta takes to finish.
  stop_grace_period: 30s
  depends_on:
    nats: {condition: service_started}
    role: {condition: service_completed_successfully}
  healthcheck: &healthcheck
    test: [CMD, bustia-processor, healthcheck]
    interval: 10s
    start_period: 10s

# A name with no value is passed on only if you set it. Each service gets only what it reads.
x-shared-settings: &shared-settings
  # Holds the URLs of the bundled servers, which serve unless you set your own.
  BUSTIA_SECRETS_DIR: /run/bustia
  BUSTIA_OPS_LISTEN: 0.0.0.0:9090
  BUSTIA_LOG_FORMAT:
  BUSTIA_LOG_LEVEL:
  BUSTIA_NAMESPACE:
  BUSTIA_STREAM_MAX_AGE:
  BUSTIA_STREAM_MAX_BYTES:
  BUSTIA_STREAM_REPLICAS:
  NATS_CA_FILE:
  NATS_CREDS_FILE:
  NATS_URL:
  NATS_URL_FILE:
  WHATSAPP_APP_SECRET:
  WHATSAPP_APP_SECRET_FILE:
  WHATSAPP_VERIFY_TOKEN:
  WHATSAPP_VERIFY_TOKEN_FILE:

x-processor-settings: &processor-settings
  <<: *shared-settings
  # Set it to nothing to keep no archive.
  BUSTIA_ARCHIVE: ${BUSTIA_ARCHIVE-/var/lib/bustia/archive}
  BUSTIA_MEDIA_STORE: ${BUSTIA_MEDIA_STORE:-/var/lib/bustia/media}
  AWS_ACCESS_KEY_ID:
  AWS_ALLOW_HTTP:
  AWS_ENDPOINT:
  AWS_REGION:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  BUSTIA_ALARM_BACKLOG_AGE:
  BUSTIA_ALARM_SILENCE:
  BUSTIA_ALERT_URL:
  BUSTIA_ALERT_URL_FILE:
  BUSTIA_AUTO_MIGRATE:
  BUSTIA_DESTINATION_SECRET:
  BUSTIA_DESTINATION_SECRET_FILE:
  BUSTIA_ERASURE_KEY:
  BUSTIA_ERASURE_KEY_FILE:
  BUSTIA_EVENT_RETRY_WAITS:
  BUSTIA_HEARTBEAT_URL:
  BUSTIA_HEARTBEAT_URL_FILE:
  BUSTIA_MEDIA_MAX_BYTES:
  BUSTIA_PUBLIC_URL:
  BUSTIA_RETENTION:
  BUSTIA_SEND_RATE:
  BUSTIA_START_WORDS:
  BUSTIA_STOP_WORDS:
  DATABASE_URL:
  DATABASE_URL_FILE:
  WHATSAPP_ACCOUNT_ID:
  WHATSAPP_APP_ID:
  WHATSAPP_GRAPH_TOKEN:
  WHATSAPP_GRAPH_TOKEN_FILE:
  WHATSAPP_GRAPH_URL:

x-processor-volumes: &processor-volumes
  - ./secrets:/run/secrets:ro
  - processor-passwords:/run/bustia:ro
  - media:/var/lib/bustia/media
  - archive:/var/lib/bustia/archive

services:
  gateway:
    <<: *service
    build: {context: ., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [bustia-gateway]
    depends_on:
      nats: {condition: service_started}
    environment:
      <<: *shared-settings
      BUSTIA_LISTEN: 0.0.0.0:8080
      BUSTIA_DRAIN_DELAY:
      BUSTIA_ROUTES:
      BUSTIA_ROUTES_FILE:
    ports: ["${GATEWAY_PUBLISH:-8080}:8080"]
    volumes: ["./secrets:/run/secrets:ro", "gateway-passwords:/run/bustia:ro"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, bustia-gateway, healthcheck]

  processor:
    <<: *service
    command: [bustia-processor]
    environment: *processor-settings
    volumes: *processor-volumes

  # Processors raise alarms too. This one is there to say that none is running.
  watch:
    <<: *service
    command: [bustia-processor, watch]
    environment: *processor-settings
    volumes: ["./secrets:/run/secrets:ro", "watch-passwords:/run/bustia:ro"]

  console:
    <<: *service
    profiles: [console]
    command: [bustia-processor, serve]
    environment:
      <<: *processor-settings
      BUSTIA_LISTEN: 0.0.0.0:8081
      BUSTIA_API_TOKEN:
      BUSTIA_API_TOKEN_FILE:
    ports: ["127.0.0.1:8081:8081"]
    volumes: *processor-volumes

  caddy:
    <<: *logged
    profiles: [https]
    image: caddy:2-alpine
    restart: unless-stopped
    depends_on: [gateway]
    command:
      - sh
      - -c
      - ': "$${WEBHOOK_DOMAIN:?set it in .env to the name at which Meta reaches this host}"; exec caddy run --config /etc/caddy/Caddyfile'
    environment:
      WEBHOOK_DOMAIN:
      WEBHOOK_CLIENTS:
    ports: ["80:80", "443:443"]
    volumes: ["./deploy/Caddyfile:/etc/caddy/Caddyfile:ro", "./secrets:/run/secrets:ro", "caddy:/data"]

  nats:
    <<: *logged
    image: nats:2.15-alpine
    restart: unless-stopped
    depends_on:
      passwords: {condition: service_completed_successfully}
    entrypoint: [sh, -c, ". /run/passwords/servers/nats.env && exec nats-server --config /etc/nats/bustia.conf"]
    volumes: ["./deploy/nats.conf:/etc/nats/bustia.conf:ro", "server-passwords:/run/passwords/servers:ro", "nats:/data"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
      interval: 10s

  postgres:
    <<: *logged
    image: &postgres-image postgres:17-alpine
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 3s
      start_period: 60s

  # These two run at each start, and end.
  passwords:
    <<: *logged
    image: *postgres-image
    entrypoint: [sh, /setup/passwords.sh, /run/passwords]
    volumes:
      - ./deploy/compose:/setup:ro
      - server-passwords:/run/passwords/servers
      - gateway-passwords:/run/passwords/gateway
      - processor-passwords:/run/passwords/processor
      - watch-passwords:/run/passwords/watch

  role:
    <<: *logged
    image: *postgres-image
    depends_on:
      passwords: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}
    entrypoint: [psql, -X, -v, ON_ERROR_STOP=1, -f, /setup/role.sql, "postgres://postgres@postgres:5432/postgres"]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["./deploy/compose:/setup:ro", "server-passwords:/run/passwords/servers:ro"]

volumes:
  archive:
  caddy:
  gateway-passwords:
  media:
  nats:
  postgres:
  processor-passwords:
  server-passwords:
  watch-passwords:
