package serdeclients

import (
	"testing"

	"github.com/IBM/sarama"

	"github.com/kanon/kanon/serde"
)

// Sarama's headers have keys of bytes, so a loop converts them.
func TestSarama(t *testing.T) {
	broker, serializer, deserializer := setUp(t)

	value, headers, err := serializer.SerializeWithHeaders(t.Context(), topic, &athens)
	check(err)
	message := &sarama.ProducerMessage{Topic: topic, Value: sarama.ByteEncoder(value)}
	for _, header := range headers {
		message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(header.Key), Value: header.Value})
	}
	producer := must(sarama.NewSyncProducer([]string{broker}, nil))
	defer producer.Close()
	_, _, err = producer.SendMessage(message)
	check(err)

	consumer := must(sarama.NewConsumer([]string{broker}, nil))
	defer consumer.Close()
	partition := must(consumer.ConsumePartition(topic, 0, sarama.OffsetOldest))
	defer partition.Close()
	received := <-partition.Messages()
	var receivedHeaders []serde.RecordHeader
	for _, header := range received.Headers {
		receivedHeaders = append(receivedHeaders, serde.RecordHeader{Key: string(header.Key), Value: header.Value})
	}
	position, err := deserializer.DeserializeWithHeaders(t.Context(), received.Topic, received.Value, receivedHeaders...)
	wantAthens(t, position, err)
}
