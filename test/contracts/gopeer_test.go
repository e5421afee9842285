package contracts

import (
	"fmt"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/cel"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/encryption"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/encryption/localkms"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/jsonata"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/jsonschema"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/protobuf"

	"github.com/kanon/kanon/schemas"
)

func goPeer(_ *testing.T, r request) (replies []reply) {
	cel.Register()
	jsonata.Register()
	encryption.Register()
	localkms.Register()
	client := must(schemaregistry.NewClient(schemaregistry.NewConfig(r.URL)))
	for _, task := range r.Tasks {
		serializer, deserializer := goSerde(client, task)
		var answer reply
		write := func(text []byte) (frame []byte, failure string) {
			value := goValue(task, task.Write)
			must(0, fromJSON(text, value))
			if fields, ok := value.(*map[string]any); ok {
				(*fields)["qty"] = int((*fields)["qty"].(float64))
			}
			failure = attempt(func() (err error) {
				frame, err = serializer.Serialize(task.Topic, value)
				return err
			})
			return frame, failure
		}
		answer.Frame, answer.WriteError = write(task.Input)
		if task.Refused != nil {
			_, answer.Refusal = write(task.Refused)
		}
		value := goValue(task, task.Read)
		answer.ReadError = attempt(func() error { return deserializer.DeserializeInto(task.KanonTopic, task.Frame, value) })
		answer.Read = must(toJSON(value))
		replies = append(replies, answer)
	}
	return replies
}

// goValue is a map under a CEL rule, to which the client shows a struct's fields only
// by their Go names.
func goValue(task task, major int) any {
	list := task.scenario.rules.DomainRules
	if task.Format != schemas.Protobuf && len(list) > 0 && list[0].Type == "CEL" {
		return new(map[string]any)
	}
	return newValue(task.Format, major)
}

// attempt returns the text of an error or a panic, or "".
func attempt(work func() error) (failure string) {
	defer func() {
		if cause := recover(); cause != nil {
			failure = fmt.Sprint("panic: ", cause)
		}
	}()
	if err := work(); err != nil {
		return err.Error()
	}
	return ""
}

func goSerde(client schemaregistry.Client, task task) (serde.Serializer, serde.Deserializer) {
	writing, reading := serde.NewSerializerConfig(), serde.NewDeserializerConfig()
	writing.AutoRegisterSchemas, writing.UseLatestWithMetadata, reading.UseLatestWithMetadata = false, majorOf(task.Write), majorOf(task.Read)
	switch task.Format {
	case schemas.Avro:
		return must(avrov2.NewSerializer(client, serde.ValueSerde, &avrov2.SerializerConfig{SerializerConfig: *writing})),
			must(avrov2.NewDeserializer(client, serde.ValueSerde, &avrov2.DeserializerConfig{DeserializerConfig: *reading}))
	case schemas.JSON:
		return must(jsonschema.NewSerializer(client, serde.ValueSerde, &jsonschema.SerializerConfig{SerializerConfig: *writing})),
			must(jsonschema.NewDeserializer(client, serde.ValueSerde, &jsonschema.DeserializerConfig{DeserializerConfig: *reading}))
	}
	return must(protobuf.NewSerializer(client, serde.ValueSerde, &protobuf.SerializerConfig{SerializerConfig: *writing})),
		must(protobuf.NewDeserializer(client, serde.ValueSerde, &protobuf.DeserializerConfig{DeserializerConfig: *reading}))
}
