# docs/deploying.md says what to put in .env, beside this file.
name: lockstitch

x-lockstitch: &lockstitch
  build: { context: ../.., dockerfile: deploy/Dockerfile }
  env_file: .env
  environment:
    DATABASE_URL: postgresql://lockstitch:${POSTGRES_PASSWORD:?}@postgres/lockstitch
    LOCKSTITCH_ENCRYPTION_KEY: ${LOCKSTITCH_ENCRYPTION_KEY:?}
    TEMPORAL_ADDRESS: temporal:7233
    LOCKSTITCH_TEMPORAL_UI_UPSTREAM: http://temporal-ui:8080
  depends_on:
    temporal-namespace: { condition: service_completed_successfully }
  restart: unless-stopped
  # Longer than tool_time_limit, so that a write that has begun can finish.
  stop_grace_period: 150s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-temporal-tools: &temporal-tools
  image: temporalio/admin-tools:1.31.2
  entrypoint: [sh, -euc]
  restart: on-failure

services:
  api:
    <<: *lockstitch
    command: [api]
    ports: ["127.0.0.1:8340:8340", "127.0.0.1:8233:8233"]

  worker:
    <<: *lockstitch
    command: [worker]
    deploy: { replicas: 2 }

  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: lockstitch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, as the server that makes the database at first start listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lockstitch]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  temporal-schema:
    <<: *temporal-tools
    environment:
      SQL_PASSWORD: ${POSTGRES_PASSWORD:?}
    command:
      - |
        prepare() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u lockstitch --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.2
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: lockstitch
      POSTGRES_PWD: ${POSTGRES_PASSWORD:?}
      # Its four services each keep two pools, and PostgreSQL allows 100 connections in all.
      SQL_MAX_CONNS: "8"
      SQL_MAX_IDLE_CONNS: "8"
      SQL_VIS_MAX_CONNS: "2"
      SQL_VIS_MAX_IDLE_CONNS: "2"
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/lockstitch.yaml
    volumes: ["./temporal.yaml:/etc/temporal/lockstitch.yaml:ro"]
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    restart: unless-stopped

  temporal-namespace:
    <<: *temporal-tools
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command:
      - |
        until temporal operator namespace describe --namespace default; do
          temporal operator namespace create --namespace default --retention 720h || true
          sleep 2
        done
    depends_on: [temporal]

  temporal-ui:
    image: temporalio/ui:2.49.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
    # It has no sign-in, so it has no port of its own. `api` serves it to admins.
    depends_on: [temporal]
    restart: unless-stopped

volumes:
  postgres:
