package serde

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/records"
)

// RecordHeader is a header of a Kafka record. The headers of franz-go,
// confluent-kafka-go and kafka-go have the same fields; see [ConvertHeaders].
type RecordHeader struct {
	Key   string
	Value []byte
}

// ConvertHeaders copies a list of headers to or from the type of a Kafka client.
// Name the type that you want, as in ConvertHeaders[kafka.Header](headers).
func ConvertHeaders[To, From ~struct {
	Key   string
	Value []byte
}](headers []From) []To {
	if len(headers) == 0 {
		return nil
	}
	converted := make([]To, len(headers))
	for i, header := range headers {
		converted[i] = To(header)
	}
	return converted
}

// SerializeWithHeaders is [Serializer.SerializeRecord] for any Kafka client. It
// returns the key or value, and the headers to send with it: those that were given,
// with the one that names the schema added, replaced or removed.
func (s *Serializer[T]) SerializeWithHeaders(ctx context.Context, topic string, value *T, headers ...RecordHeader) ([]byte, []RecordHeader, error) {
	record := kgo.Record{Topic: topic, Headers: ConvertHeaders[kgo.RecordHeader](headers)}
	if err := s.SerializeRecord(ctx, &record, value); err != nil {
		return nil, nil, err
	}
	return *records.Part(&record, s.key), ConvertHeaders[RecordHeader](record.Headers), nil
}

// DeserializeWithHeaders is [Deserializer.DeserializeRecord] for any Kafka client.
func (d *Deserializer[T]) DeserializeWithHeaders(ctx context.Context, topic string, data []byte, headers ...RecordHeader) (*T, error) {
	return d.DeserializeRecord(ctx, recordOf(topic, data, headers, d.local.Settings.Key))
}

// DeserializeWithHeaders is [Events.DeserializeRecord] for any Kafka client.
func (e *Events) DeserializeWithHeaders(ctx context.Context, topic string, data []byte, headers ...RecordHeader) (any, error) {
	return e.DeserializeRecord(ctx, recordOf(topic, data, headers, e.key))
}

func recordOf(topic string, data []byte, headers []RecordHeader, key bool) *kgo.Record {
	record := &kgo.Record{Topic: topic, Headers: ConvertHeaders[kgo.RecordHeader](headers)}
	*records.Part(record, key) = data
	return record
}
