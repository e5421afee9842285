package serdebench

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	confluentserde "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	confluentjson "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/jsonschema"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/jsonschema"
)

// jsonRow is one library's work on one payload, with validation and warm caches.
type jsonRow struct {
	name           string
	encode, decode func() error
}

// jsonRows also checks that both libraries write the same bytes and read the same value.
func jsonRows[T any](b *testing.B, url, name string) []jsonRow {
	value, ctx := new(T), b.Context()
	if err := json.Unmarshal([]byte(payload(b, name+".json")), value); err != nil {
		b.Fatal(err)
	}
	client := must(serde.NewClient(url))
	serializer := must(jsonschema.NewSerializer[T](client, serde.Schema(payload(b, name+".schema.json"))))
	deserializer := must(jsonschema.NewDeserializer[T](client))
	frame := must(serializer.Serialize(ctx, name, value))

	// The latest version spares confluent-kafka-go deriving a schema for each
	// record, and the plain strategy its look-up of associations.
	peer := must(schemaregistry.NewClient(schemaregistry.NewConfig(url)))
	writing, reading := confluentjson.NewSerializerConfig(), confluentjson.NewDeserializerConfig()
	writing.AutoRegisterSchemas, writing.UseLatestVersion, writing.EnableValidation, reading.EnableValidation = false, true, true, true
	writing.SubjectNameStrategyType, reading.SubjectNameStrategyType = confluentserde.TopicNameStrategyType, confluentserde.TopicNameStrategyType
	peerSerializer := must(confluentjson.NewSerializer(peer, confluentserde.ValueSerde, writing))
	peerDeserializer := must(confluentjson.NewDeserializer(peer, confluentserde.ValueSerde, reading))

	peerValue := new(T)
	if err := peerDeserializer.DeserializeInto(name, frame, peerValue); err != nil || !reflect.DeepEqual(peerValue, value) ||
		!reflect.DeepEqual(must(deserializer.Deserialize(ctx, name, frame)), value) || !bytes.Equal(must(peerSerializer.Serialize(name, value)), frame) {
		b.Fatalf("the libraries disagree on %s (%v)", name, err)
	}
	return []jsonRow{{
		name + "/kanon",
		func() error { _, err := serializer.Serialize(ctx, name, value); return err },
		func() error { return deserializer.DeserializeInto(ctx, name, frame, new(T)) },
	}, {
		name + "/confluent",
		func() error { _, err := peerSerializer.Serialize(name, value); return err },
		func() error { return peerDeserializer.DeserializeInto(name, frame, new(T)) },
	}}
}

func jsonRun(b *testing.B, work func(jsonRow) error) {
	url := registryURL(b)
	for _, rows := range [][]jsonRow{jsonRows[jsonPosition](b, url, "position"), jsonRows[jsonOrder](b, url, "order"), jsonRows[jsonWide](b, url, "wide")} {
		for _, row := range rows {
			b.Run(row.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := work(row); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkJSONSchemaEncode(b *testing.B) {
	jsonRun(b, func(row jsonRow) error { return row.encode() })
}
func BenchmarkJSONSchemaDecode(b *testing.B) {
	jsonRun(b, func(row jsonRow) error { return row.decode() })
}
