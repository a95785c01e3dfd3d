# docker compose up                                   starts it all, and logs a sign-in link
# docker compose exec coordinator peermix token       prints the API token
# PEERMIX_PLUGINS=plugins/mine.py docker compose up   adds kinds of your own, from files under ./plugins

x-peermix: &peermix
  build:
    context: .
    network: ${BUILD_NETWORK:-default}
    args:
      BASE_IMAGE: ${BASE_IMAGE:-python:3.15-slim}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  coordinator:
    <<: *peermix
    command:
      - coordinator
      - --host=0.0.0.0
      - --public-url=http://127.0.0.1:${PEERMIX_PORT:-8000}
      - --allow-host=coordinator
    environment:
      PEERMIX_JOIN_TOKEN_FILE: /join/token
      PEERMIX_TOKEN: ${PEERMIX_TOKEN:-}
      PEERMIX_JOIN_TOKEN: ${PEERMIX_JOIN_TOKEN:-}
      PEERMIX_PLUGINS: ${PEERMIX_PLUGINS:-}
    ports: ["127.0.0.1:${PEERMIX_PORT:-8000}:8000"]
    networks: [mesh, front]
    volumes: ["state:/state", "join:/join", "./plugins:/home/peermix/plugins:ro"]

  worker:
    <<: *peermix
    command:
      - worker
      - --coordinator=coordinator:7070
      - --listen=0.0.0.0:7070
      - --data-root=/data
    environment:
      PEERMIX_JOIN_TOKEN_FILE: /join/token
      XDG_STATE_HOME: /state
      PEERMIX_PLUGINS: ${PEERMIX_PLUGINS:-}
    deploy:
      replicas: 4
    depends_on:
      coordinator: {condition: service_healthy}
    networks: [mesh]
    volumes: ["join:/join:ro", "./data:/data:ro", "./plugins:/home/peermix/plugins:ro", "checkpoints:/state"]

networks:
  mesh: {internal: true}  # workers reach each other and the coordinator, and nothing else
  front: {}

volumes:
  state: {}
  join: {}
  checkpoints: {}  # shared, so that any worker can go on from any other's
