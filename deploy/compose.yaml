# One machine, with its servers and TLS. The settings are in `.env`, beside this file.
# See docs/operations/deploy.md.
name: paidonce

x-paidonce: &paidonce
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file: .env
  environment:
    DATABASE_URL: postgresql://paidonce:${POSTGRES_PASSWORD:?set it in .env}@postgres/paidonce
    REDIS_URL: redis://redis
    PAIDONCE_SECRET_KEY: ${PAIDONCE_SECRET_KEY:?set it in .env}
    PAIDONCE_BASE_URL: ${PAIDONCE_BASE_URL:?set it in .env}
    PAIDONCE_GATE_URL: http://web:8000
    PAIDONCE_PROXIES: "1"
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 30s
  restart: unless-stopped
  logging: &logging
    driver: local # It rotates its files.

services:
  migrate:
    <<: *paidonce
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}
    restart: "no"

  web:
    <<: *paidonce
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s
      start_period: 30s

  worker:
    <<: *paidonce
    command: [worker]
    cpu_shares: 200 # When the cores are short the web server goes first.

  caddy:
    image: caddy:2.11
    environment:
      WEB_SERVERS: web:8000
      CADDY_OPTIONS: ${CADDY_OPTIONS:-}
    ports: ["80:80", "443:443", "443:443/udp"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    restart: unless-stopped
    logging: *logging

  postgres:
    image: postgres:17
    command: [postgres, -c, jit=off]
    environment:
      POSTGRES_USER: paidonce
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_INITDB_ARGS: --locale-provider=icu --icu-locale=und --data-checksums
    volumes:
      - database:/var/lib/postgresql/data
    shm_size: 256m
    healthcheck:
      # Over TCP, since the server that makes the database at the first start has only a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, paidonce]
      interval: 5s
      start_period: 2m
    stop_grace_period: 1m
    restart: unless-stopped
    logging: *logging

  redis:
    image: redis:8
    command: [redis-server, --save, ""]
    restart: unless-stopped
    logging: *logging

volumes:
  certificates:
  database:
