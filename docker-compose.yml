# The server. `make secrets`, then `docker compose up -d --scale cpu=2`. See docs/deployment.md.
name: ddsq

x-ddsq: &ddsq
  build:
    context: .
    dockerfile: workers/Dockerfile
  init: true
  restart: unless-stopped
  depends_on:
    redis:
      condition: service_healthy
  logging: &logging
    driver: local

x-redis-url: &redis-url
  DDSQ_REDIS_URL: redis://:${DDSQ_REDIS_PASSWORD:?run make secrets}@redis:6379/0

x-store: &store
  <<: *redis-url
  DDSQ_DATA: ${DDSQ_STORE:-/srv/ddsq}
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:-}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:-}

services:
  redis:
    build:
      context: .
      dockerfile: workers/redis/Dockerfile
    command: [start-redis]
    working_dir: /srv/redis
    environment:
      DDSQ_REDIS_PASSWORD: ${DDSQ_REDIS_PASSWORD:?run make secrets}
      DDSQ_TLS_KEY: ${DDSQ_TLS_KEY:?run make secrets}
      DDSQ_TLS_CERTIFICATE: ${DDSQ_TLS_CERTIFICATE:?run make secrets}
      REDISCLI_AUTH: ${DDSQ_REDIS_PASSWORD:?run make secrets}
    ports: ["${DDSQ_PUBLISH_ON:-127.0.0.1}:6380:6380"]
    volumes: [redis:/srv/redis]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12
    restart: unless-stopped
    logging: *logging

  flower:
    <<: *ddsq
    command: [ddsq, flower, --address, 0.0.0.0, --port, "5555"]
    environment:
      <<: *redis-url
      DDSQ_FLOWER_LOGIN: ${DDSQ_FLOWER_LOGIN:?run make secrets}
      DDSQ_TLS_KEY: ${DDSQ_TLS_KEY:?run make secrets}
      DDSQ_TLS_CERTIFICATE: ${DDSQ_TLS_CERTIFICATE:?run make secrets}
    ports: ["${DDSQ_PUBLISH_ON:-127.0.0.1}:5555:5555"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import base64, os, ssl, urllib.request as web;
          ours = ssl.create_default_context(cadata=base64.b64decode(os.environ['DDSQ_TLS_CERTIFICATE']).decode());
          web.urlopen('https://127.0.0.1:5555/healthcheck', context=ours)
      interval: 30s

  cpu:
    <<: *ddsq
    command: [ddsq, worker, cpu]
    environment: *store
    volumes: [store:/srv/ddsq]
    stop_grace_period: 1m

  # For a server that is wired to the endpoints itself. A Pi runs workers/pi/ddsq-testbed.service instead.
  testbed:
    <<: *ddsq
    profiles: [testbed]
    command: [ddsq, worker, testbed, "${DDSQ_TESTBED:-/srv/testbeds/testbed.toml}"]
    environment:
      <<: *redis-url
      DDSQ_DATA: /srv/ddsq
    volumes:
      - spool:/srv/ddsq
      - ./data/testbeds:/srv/testbeds:ro
    stop_grace_period: 30s

volumes:
  redis:
  store:
  spool:
