# ADMIN_PASSWORD=... docker compose --file configs/compose.yaml up --detach --wait
name: crossmq

services:
  crossmq:
    build: ..
    image: crossmq
    # The name is local: never take a registry's image for it.
    pull_policy: build
    restart: unless-stopped
    environment:
      CROSSMQ_USERS__ADMIN__PASSWORD: ${ADMIN_PASSWORD:?give the user admin a password}
      CROSSMQ_USERS__ADMIN__TAGS: administrator
    # These ports have no TLS. Remove "127.0.0.1:" to open one to a network that you trust.
    ports:
      - "127.0.0.1:5672:5672" # AMQP
      - "127.0.0.1:1883:1883" # MQTT
      - "127.0.0.1:61613:61613" # STOMP
      - "127.0.0.1:15672:15672" # the web page and the management API
    volumes:
      - data:/var/lib/crossmq
    # Each connection takes one.
    ulimits:
      nofile: 65536
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
