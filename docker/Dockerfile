# From the repository's root:
#   docker build -f docker/Dockerfile -t kohort .
# With a Linux binary built outside, which needs no image of Rust's:
#   docker build -f docker/Dockerfile -t kohort --build-arg BINARY=target/release/kohort .
# BINARY may also be a directory that has a binary for each architecture, as amd64/kohort and arm64/kohort.

ARG BINARY
# The classic builder runs every stage, needed or not, so one stage serves both ways.
ARG COPYING_IMAGE=${BINARY:+debian:bookworm-slim}

FROM ${COPYING_IMAGE:-rust:1-slim-bookworm} AS build
ARG BINARY
WORKDIR /source
COPY . .
RUN if [ -z "$BINARY" ]; then cargo build --release --locked --package kohort; fi \
    && if [ -d "$BINARY" ]; then BINARY=$BINARY/$(dpkg --print-architecture)/kohort; fi \
    && if [ -n "$BINARY" ] && [ ! -f "$BINARY" ]; then \
        echo "Docker cannot see $BINARY. Copy it to target/release/kohort, and give BINARY that path." >&2; \
        exit 1; \
    fi \
    && install "${BINARY:-target/release/kohort}" /kohort

# Start scripts and health checks need a shell and its usual tools, so the image cannot be empty.
FROM debian:bookworm-slim
RUN command -v nc || { apt-get update && apt-get install -y --no-install-recommends netcat-openbsd \
    && rm -rf /var/lib/apt/lists/*; }
COPY --from=build /kohort /usr/bin/
COPY docker/root /tmp/root
RUN useradd --uid 1000 --user-group --no-create-home --shell /bin/bash appuser \
    && /tmp/root/install / && rm -r /tmp/root
ENV KOHORT_CONTAINER_ROOT=/ KAFKA_HOME=/opt/kafka
# A number, so that Kubernetes can tell that it is not root.
USER 1000
WORKDIR /home/appuser
VOLUME /var/lib/kafka/data
EXPOSE 9092 9308
# Retries, and no start period: during one, newer engines check only every 5 s.
HEALTHCHECK --interval=2s --retries=30 CMD ["kohort", "container", "health"]
# No entry point, since Testcontainers and init services replace only the command.
CMD ["/etc/kafka/docker/run"]
