# From the repository's root:
#   docker build -f docker/Dockerfile -t kohort .
# With a Linux binary built outside, which needs neither Rust's image nor a network:
#   docker build -f docker/Dockerfile -t kohort --build-arg BINARY=target/release/kohort .

ARG BINARY
# The classic builder runs every stage, needed or not, so one stage serves both ways.
ARG COPYING_IMAGE=${BINARY:+debian:bookworm-slim}

FROM ${COPYING_IMAGE:-rust:1-slim-bookworm} AS build
ARG BINARY
WORKDIR /source
COPY . .
RUN if [ -z "$BINARY" ]; then cargo build --release --locked --package kohort; fi \
    && install "${BINARY:-target/release/kohort}" /kohort

FROM debian:bookworm-slim
RUN useradd --uid 1000 --user-group --no-create-home kohort \
    && install -d -o kohort -g kohort /var/lib/kohort
COPY docker/kohort-ready /usr/local/bin/
COPY --from=build /kohort /usr/local/bin/
ENV KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9092 \
    KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://127.0.0.1:9092 \
    KAFKA_LOG_DIRS=/var/lib/kohort
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
VOLUME /var/lib/kohort
EXPOSE 9092
CMD ["kohort", "serve"]
