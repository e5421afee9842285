// Package serde frames Kafka records as Confluent's serializers do, and keeps
// the schemas they name in a cache. It works with Kanon and with any registry
// that has Confluent's API.
//
// Make one [Client], and then a [Serializer] or [Deserializer] for each Go type
// with one of the packages avro, hamba, protobuf and jsonschema:
//
//	client, err := serde.NewClient("localhost:8081")
//	positions, err := avro.NewSerializer[Position](client)
//	value, err := positions.Serialize(ctx, "driver-positions", &position)
//
// All of them are safe for concurrent use, and none needs closing. Once a topic
// and schema have been seen, a call takes no lock and makes no request.
package serde
