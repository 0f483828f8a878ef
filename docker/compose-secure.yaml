# One node with TLS, SASL and ACLs. Choose a password for the user `admin`, who may do everything:
#   export KOHORT_ADMIN_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f docker/compose-secure.yaml up --wait
#   docker compose -f docker/compose-secure.yaml cp kohort:/etc/kafka/secrets/ca.pem .
# Clients trust ca.pem and log in with SCRAM-SHA-512: on the host at localhost:9092, and in other services of this file
# at kohort:19092. The console is at https://localhost:9308.
name: kohort-secure

services:
  # Makes an authority and the node's certificate, unless the volume has them.
  certificates:
    image: kohort
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BINARY: ${KOHORT_BINARY:-}
    command: kohort container certificates /etc/kafka/secrets kohort localhost 127.0.0.1
    volumes:
      - secrets:/etc/kafka/secrets

  kohort:
    image: kohort
    pull_policy: never
    depends_on:
      certificates:
        condition: service_completed_successfully
    ports:
      # The certificate has only local names. To serve other machines, add theirs for it above and advertise one.
      - 127.0.0.1:9092:9092
      - 127.0.0.1:9308:9308
    environment:
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INTERNAL://kohort:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:SASL_SSL,INTERNAL:SASL_SSL
      KAFKA_SSL_KEYSTORE_TYPE: PEM
      KAFKA_SSL_KEYSTORE_FILENAME: node.pem
      KAFKA_SASL_ENABLED_MECHANISMS: SCRAM-SHA-512
      KOHORT_ADD_SCRAM: SCRAM-SHA-512=[name=admin,password=${KOHORT_ADMIN_PASSWORD:?choose a password for admin}]
      KAFKA_AUTHORIZER_CLASS_NAME: org.apache.kafka.metadata.authorizer.StandardAuthorizer
      KAFKA_SUPER_USERS: User:admin
    volumes:
      - data:/var/lib/kafka/data
      - secrets:/etc/kafka/secrets:ro

volumes:
  data:
  secrets:
