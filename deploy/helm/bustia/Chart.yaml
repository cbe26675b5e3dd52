apiVersion: v2
name: bustia
description: WhatsApp Cloud API webhooks into PostgreSQL, through NATS JetStream
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.29.0-0"
