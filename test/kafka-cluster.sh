#!/bin/sh
# Runs Apache Kafka on loopback until interrupted: kafka-cluster.sh [BROKERS]
# It needs Go, Java 17 or later, and Maven to fetch Kafka once.
set -eu
cd "$(dirname "$0")/internal/kafkatest"
exec go test -run '^TestServe$' -timeout 0 -brokers "${1:-3}"
