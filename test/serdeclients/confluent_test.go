//go:build cgo

package serdeclients

import (
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kanon/kanon/serde"
)

func TestConfluentKafkaGo(t *testing.T) {
	broker, serializer, deserializer := setUp(t)
	first := kafka.TopicPartition{Topic: new(topic), Partition: 0, Offset: kafka.OffsetBeginning}

	value, headers, err := serializer.SerializeWithHeaders(t.Context(), topic, &athens)
	check(err)
	producer := must(kafka.NewProducer(&kafka.ConfigMap{"bootstrap.servers": broker}))
	defer producer.Close()
	delivered := make(chan kafka.Event, 1)
	check(producer.Produce(&kafka.Message{TopicPartition: first, Value: value, Headers: serde.ConvertHeaders[kafka.Header](headers)}, delivered))
	check((<-delivered).(*kafka.Message).TopicPartition.Error)

	consumer := must(kafka.NewConsumer(&kafka.ConfigMap{"bootstrap.servers": broker, "group.id": "example"}))
	defer consumer.Close()
	check(consumer.Assign([]kafka.TopicPartition{first}))
	received := must(consumer.ReadMessage(time.Minute))
	position, err := deserializer.DeserializeWithHeaders(t.Context(), topic, received.Value, serde.ConvertHeaders[serde.RecordHeader](received.Headers)...)
	wantAthens(t, position, err)
}
