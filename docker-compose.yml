# `docker compose up` starts Postgres, the trainer and the API. docs/deployment.md has the rest.

x-image: &image
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-deployed: &deployed
  <<: *image
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy
  volumes:
    - socket:/var/run/postgresql
    - home:/var/lib/aftertaste
  environment:
    AFTERTASTE_DATABASE_URL: postgresql://aftertaste@/aftertaste?host=/var/run/postgresql
    # These come from the shell or from .env, if they are set there.
    AFTERTASTE_API_KEY:
    AFTERTASTE_CLASSES:
    AFTERTASTE_CORS_ORIGINS:
    AFTERTASTE_CONTROL_SHARE:
    AFTERTASTE_DASK_SCHEDULER:
    AFTERTASTE_DATABASE_TIMEOUT:
    AFTERTASTE_FACTORS:
    AFTERTASTE_KEEP_MODELS:
    AFTERTASTE_MODEL:
    AFTERTASTE_LEVELS:
    AFTERTASTE_LOG_LEVEL:
    AFTERTASTE_SCALE:
    AFTERTASTE_SCHEDULE:
    AFTERTASTE_SEED:
    AFTERTASTE_THREADS:
    AFTERTASTE_TIMEZONE:

# Live, not ready: a new deployment is healthy before it has ratings and a model.
x-answers: &answers
  test:
    - CMD
    - python
    - -c
    # Docker hands its HTTP proxy to every container, and the check must not go there.
    - from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/health/live', timeout=5)
  interval: 10s
  timeout: 10s
  start_period: 2m

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    # Postgres has no network, so there is no password to choose or leak. The only way in is its Unix socket, in a
    # volume that the trainer and the API share. Set a password before you give it a network.
    network_mode: none
    environment:
      POSTGRES_USER: aftertaste
      POSTGRES_DB: aftertaste
      POSTGRES_HOST_AUTH_METHOD: trust
    command: [postgres, -c, shared_buffers=512MB, -c, max_wal_size=4GB]
    shm_size: 256mb
    volumes:
      - database:/var/lib/postgresql
      - socket:/var/run/postgresql
    healthcheck:
      # Over TCP, because the server that sets up a new database answers on the socket too early.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, aftertaste]
      interval: 2s
      start_period: 1m

  trainer:
    <<: *deployed
    command: [schedule]
    healthcheck:
      test: [CMD, aftertaste, schedule, --check]
      interval: 30s
      timeout: 20s
      start_period: 1m

  api:
    <<: *deployed
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "${AFTERTASTE_WORKERS:-2}", --no-schedule]
    ports: ["127.0.0.1:${AFTERTASTE_PORT:-8000}:8000"]
    healthcheck: *answers
    stop_grace_period: 30s

  # A simulated community, open without a key. It shares nothing with the services above.
  demo:
    <<: *image
    profiles: [demo]
    command: [demo, --host, 0.0.0.0, --port, "8000", --folder, /var/lib/aftertaste/demo]
    ports: ["127.0.0.1:8001:8000"]
    networks: [demo]
    volumes:
      - demo:/var/lib/aftertaste
    healthcheck: *answers

networks:
  demo:

volumes:
  database:
  socket:
  home:
  demo:
