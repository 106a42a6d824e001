# `docker compose up -d` runs Netcord on PostgreSQL.
# `docker compose up -d netcord-sqlite` runs it in one container instead, on SQLite.
name: netcord

x-unattended: &unattended
  restart: unless-stopped
  logging:
    options:
      max-size: 10m
      max-file: "3"

x-application: &application
  <<: *unattended
  build: .
  init: true
  env_file:
    - path: .env
      required: false
  ports:
    - "${WEB_ADDRESS:-127.0.0.1}:${WEB_PORT:-8000}:8000"
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  netcord:
    <<: *application
    environment:
      NETCORD_DATABASE_URL: postgresql://netcord@database/netcord
      NETCORD_DATA_DIR: /data
      # Separate from the URL, so that the password needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:-netcord}
    networks: [outside, inside]
    volumes:
      - files:/data
    depends_on:
      database:
        condition: service_healthy

  netcord-sqlite:
    <<: *application
    profiles: [sqlite]
    networks: [outside]
    volumes:
      - sqlite:/data

  database:
    <<: *unattended
    # A new major version cannot read the existing volume.
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: netcord
      POSTGRES_DB: netcord
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-netcord}
    networks: [inside]
    volumes:
      - history:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=netcord]
      interval: 5s
      timeout: 3s
      retries: 12

networks:
  outside:
  inside:
    internal: true

volumes:
  history:
  files:
  sqlite:
