# Put the four variables below in deploy/.env, and a certificate in deploy/tls/. See docs/scaling.md.
name: headwater

x-headwater: &headwater
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  volumes: ["backups:/data"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
  environment:
    HEADWATER_PUBLIC_URL: ${HEADWATER_PUBLIC_URL:?such as https://headwater.example.com}
    HEADWATER_SECRET_KEY: ${HEADWATER_SECRET_KEY:?openssl rand -base64 32}
    HEADWATER_ENCRYPTION_KEY: ${HEADWATER_ENCRYPTION_KEY:?openssl rand -base64 32}
    DATABASE_URL: postgresql://headwater:${POSTGRES_PASSWORD:?openssl rand -hex 16}@postgres/headwater
    CELERY_BROKER_URL: redis://redis:6379/0

services:
  web:
    <<: *headwater
    command: [serve, web, --host, 0.0.0.0]
    deploy: {replicas: 2}
  worker:
    <<: *headwater
    command: [serve, worker]
    deploy: {replicas: 2}
  beat:
    <<: *headwater
    command: [serve, beat]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: headwater
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    command: [postgres, -c, max_connections=200, -c, work_mem=32MB, -c, random_page_cost=1.1,
      -c, max_wal_size=2GB, -c, log_min_error_statement=panic]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, headwater], interval: 2s, retries: 30}
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]  # It holds only wake-up calls.
  nginx:
    image: nginx:1.28
    restart: unless-stopped
    depends_on:
      web: {condition: service_started, restart: true}
    ports: ["443:443"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro", "./tls:/etc/tls:ro"]

volumes:
  database:
  backups:
