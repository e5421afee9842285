package serdeclients

import (
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/kanon/kanon/serde"
)

func TestKafkaGo(t *testing.T) {
	broker, serializer, deserializer := setUp(t)

	value, headers, err := serializer.SerializeWithHeaders(t.Context(), topic, &athens)
	check(err)
	writer := &kafka.Writer{Addr: kafka.TCP(broker), Topic: topic, RequiredAcks: kafka.RequireAll, BatchSize: 1}
	defer writer.Close()
	check(writer.WriteMessages(t.Context(), kafka.Message{Value: value, Headers: serde.ConvertHeaders[kafka.Header](headers)}))

	connection := must(kafka.DialLeader(t.Context(), "tcp", broker, topic, 0))
	defer connection.Close()
	received := must(connection.ReadMessage(1 << 20))
	position, err := deserializer.DeserializeWithHeaders(t.Context(), topic, received.Value, serde.ConvertHeaders[serde.RecordHeader](received.Headers)...)
	wantAthens(t, position, err)
}
