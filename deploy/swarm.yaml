# A stack for Docker's swarm mode. docs/deploy.md has the commands.

x-peermix: &peermix
  image: ${PEERMIX_IMAGE:?name an image that was built from the Dockerfile}
  init: true
  cap_drop: [ALL]
  secrets: [{source: peermix-join-token, uid: "10001", mode: 0400}]

services:
  coordinator:
    <<: *peermix
    entrypoint: [sh, -c, 'PEERMIX_JOIN_TOKEN=$$(cat /run/secrets/peermix-join-token) exec peermix "$$@"', peermix]
    command:
      - coordinator
      - --host=0.0.0.0
      - --https  # a swarm cannot publish a port on loopback alone
      - --public-url=https://${PEERMIX_HOST:-localhost}:${PEERMIX_PORT:-8000}
    healthcheck:
      test: PEERMIX_JOIN_TOKEN=$$(cat /run/secrets/peermix-join-token) peermix health 127.0.0.1:7070
      interval: 30s
      timeout: 2m  # a busy coordinator must not be replaced
      start_period: 5m
    ports: [{target: 8000, published: "${PEERMIX_PORT:-8000}", mode: host}]
    networks: [mesh, front]
    volumes: ["state:/state"]
    deploy:
      endpoint_mode: dnsrr  # the swarm's load balancer would only add a hop
      placement:
        constraints: [node.labels.peermix == coordinator]  # its volume lies on one node

  worker:
    <<: *peermix
    command:
      - worker
      - --coordinator=coordinator:7070
      - --listen=0.0.0.0:7070
      - --data-root=/data
    environment:
      PEERMIX_JOIN_TOKEN_FILE: /run/secrets/peermix-join-token
      XDG_STATE_HOME: /state
    # A swarm replaces unhealthy tasks, and a worker must train on while the coordinator is away.
    healthcheck: {disable: true}
    networks: [mesh]
    volumes: ["${PEERMIX_DATA:-/srv/peermix}:/data:ro", "checkpoints:/state"]
    deploy:
      replicas: ${PEERMIX_WORKERS:-4}
      endpoint_mode: dnsrr

secrets:
  peermix-join-token: {external: true}

networks:
  mesh: {driver: overlay, internal: true}  # workers reach each other and the coordinator, and nothing else
  front: {driver: overlay}

volumes:
  state: {}
  checkpoints: {}
