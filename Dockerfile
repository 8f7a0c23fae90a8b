# docs/install.md says how to run the image.

FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/crossmq --root /usr/local

FROM debian:bookworm-slim
RUN groupadd --gid 10001 crossmq \
    && useradd --uid 10001 --gid crossmq --home-dir /var/lib/crossmq --shell /usr/sbin/nologin crossmq \
    && install --directory --owner crossmq --group crossmq --mode 700 /var/lib/crossmq
COPY --from=build /usr/local/bin/crossmq /usr/local/bin/crossmq
COPY configs/container.toml /etc/crossmq/crossmq.toml
COPY LICENSE /usr/share/doc/crossmq/LICENSE

# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# Relative paths in the configuration start here.
WORKDIR /etc/crossmq
VOLUME /var/lib/crossmq
# AMQP, MQTT, STOMP and HTTP.
EXPOSE 5672 1883 61613 15672
# Nothing answers while the daemon recovers its data.
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["crossmq", "--config", "/etc/crossmq/crossmq.toml", "health", "--timeout", "4s"]
ENTRYPOINT ["crossmq", "--config", "/etc/crossmq/crossmq.toml"]
CMD ["--require-user"]
