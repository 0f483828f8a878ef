# One node: docker compose -f docker/compose.yaml up --wait
# Clients on the host connect to 127.0.0.1:9092, and other services of this file to kohort:19092.
# The console is at http://localhost:9308.
name: kohort

services:
  kohort:
    image: kohort
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BINARY: ${KOHORT_BINARY:-}
    ports:
      # Loopback only, since the broker asks nobody for a password.
      - 127.0.0.1:9092:9092
      - 127.0.0.1:9308:9308
    environment:
      # The host's comes first, since that is the one that the ready line names.
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT_HOST://127.0.0.1:9092,PLAINTEXT://kohort:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT
    volumes:
      - data:/var/lib/kafka/data

volumes:
  data:
