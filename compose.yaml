# Kanon with its bundled broker, published on the host's loopback address only.
services:
  kanon:
    build: .
    environment:
      # Kafka clients are sent to this address. For clients in other containers,
      # make it kanon:9092.
      KANON_BROKER_ADVERTISE: localhost:9092
    ports:
      - 127.0.0.1:8081:8081
      - 127.0.0.1:9092:9092
    volumes:
      - data:/data
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  data:
