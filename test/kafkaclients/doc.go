// Package kafkaclients runs unmodified Kafka clients, tools and applications
// against the bundled broker, and compares its answers with Apache Kafka's.
package kafkaclients
