# Three nodes: docker compose -f docker/compose-cluster.yaml up --wait
# Clients on the host connect to 127.0.0.1:9092,127.0.0.1:9093,127.0.0.1:9094, and other services of this file to
# kohort-1:19092,kohort-2:19092,kohort-3:19092. The consoles are at http://localhost:9308, 9309 and 9310.
name: kohort-cluster

x-node: &node
  image: kohort
  pull_policy: never

x-settings: &settings
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kohort-1:19093,2@kohort-2:19093,3@kohort-3:19093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_LISTENERS: PLAINTEXT://0.0.0.0:19092,PLAINTEXT_HOST://0.0.0.0:9092,CONTROLLER://0.0.0.0:19093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT,CONTROLLER:PLAINTEXT

services:
  kohort-1:
    <<: *node
    # One service builds the image that all three run.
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
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kohort-1:19092,PLAINTEXT_HOST://127.0.0.1:9092
    volumes:
      - data-1:/var/lib/kafka/data

  kohort-2:
    <<: *node
    ports:
      - 127.0.0.1:9093:9092
      - 127.0.0.1:9309:9308
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kohort-2:19092,PLAINTEXT_HOST://127.0.0.1:9093
    volumes:
      - data-2:/var/lib/kafka/data

  kohort-3:
    <<: *node
    ports:
      - 127.0.0.1:9094:9092
      - 127.0.0.1:9310:9308
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kohort-3:19092,PLAINTEXT_HOST://127.0.0.1:9094
    volumes:
      - data-3:/var/lib/kafka/data

volumes:
  data-1:
  data-2:
  data-3:
