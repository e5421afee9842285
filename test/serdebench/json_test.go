package serdebench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	confluentserde "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	confluentjson "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/jsonschema"
	flowstack "github.com/flowstack/go-jsonschema"
	santhosh "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kanon/kanon/schemas"
	jsonformat "github.com/kanon/kanon/schemas/jsonschema"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/jsonschema"
)

// jsonLibrary is one way to write and read a T, with validation.
type jsonLibrary[T any] struct {
	name   string
	encode func(value *T) ([]byte, error)
	decode func(frame []byte, into *T) error
	// validate takes JSON text. It is nil if the library has no such call.
	validate func(body []byte) error
}

func jsonWithKanon[T any](b *testing.B, url, topic, schema string) jsonLibrary[T] {
	ctx, client := b.Context(), must(serde.NewClient(url))
	serializer, deserializer := must(jsonschema.NewSerializer[T](client, serde.Schema(schema))), must(jsonschema.NewDeserializer[T](client))
	return jsonLibrary[T]{
		name:     "kanon",
		encode:   func(value *T) ([]byte, error) { return serializer.Serialize(ctx, topic, value) },
		decode:   func(frame []byte, into *T) error { return deserializer.DeserializeInto(ctx, topic, frame, into) },
		validate: must(must(jsonformat.Format{}.Parse(schemas.Source{Text: schema}, schemas.ParseOptions{})).Codec("")).Validate,
	}
}

// jsonWithConfluent uses the latest version, which spares the library deriving a
// schema for each record, and the plain strategy, which asks for no association.
func jsonWithConfluent[T any](url, topic string) jsonLibrary[T] {
	client := must(schemaregistry.NewClient(schemaregistry.NewConfig(url)))
	writing, reading := confluentjson.NewSerializerConfig(), confluentjson.NewDeserializerConfig()
	writing.AutoRegisterSchemas, writing.UseLatestVersion, writing.EnableValidation, reading.EnableValidation = false, true, true, true
	writing.SubjectNameStrategyType, reading.SubjectNameStrategyType = confluentserde.TopicNameStrategyType, confluentserde.TopicNameStrategyType
	serializer := must(confluentjson.NewSerializer(client, confluentserde.ValueSerde, writing))
	deserializer := must(confluentjson.NewDeserializer(client, confluentserde.ValueSerde, reading))
	return jsonLibrary[T]{
		name:   "confluent",
		encode: func(value *T) ([]byte, error) { return serializer.Serialize(topic, value) },
		decode: func(frame []byte, into *T) error { return deserializer.DeserializeInto(topic, frame, into) },
	}
}

// jsonWithValidator joins a validator with encoding/json and a fixed prefix.
func jsonWithValidator[T any](name string, prefix []byte, validate func([]byte) error) jsonLibrary[T] {
	return jsonLibrary[T]{
		name: name,
		encode: func(value *T) ([]byte, error) {
			body := must(json.Marshal(value))
			return append(prefix[:len(prefix):len(prefix)], body...), validate(body)
		},
		decode: func(frame []byte, into *T) error {
			body := frame[len(prefix):]
			return cmp.Or(validate(body), json.Unmarshal(body, into))
		},
		validate: validate,
	}
}

func flowstackValidator(text string) func([]byte) error {
	schema := must(flowstack.NewFromString(text))
	return func(body []byte) error {
		valid, err := schema.Validate(body)
		if err == nil && !valid {
			return errors.New("the record is not valid")
		}
		return err
	}
}

func santhoshValidator(text string) func([]byte) error {
	compiler := santhosh.NewCompiler()
	must(0, compiler.AddResource("schema.json", must(santhosh.UnmarshalJSON(strings.NewReader(text)))))
	schema := compiler.MustCompile("schema.json")
	return func(body []byte) error {
		var document any
		must(0, json.Unmarshal(body, &document))
		return schema.Validate(document)
	}
}

// compareJSON first checks that all libraries write the same bytes and read the
// same value, and that each validator refuses a record without its fields.
func compareJSON[T any](b *testing.B, url, name string) {
	value, schema := new(T), payload(b, name+".schema.json")
	must(0, json.Unmarshal([]byte(payload(b, name+".json")), value))
	kanon := jsonWithKanon[T](b, url, name, schema)
	frame := must(kanon.encode(value))
	prefix, body := frame[:5], frame[5:]

	var encoders, decoders, validators []contender
	for _, library := range []jsonLibrary[T]{
		kanon, jsonWithConfluent[T](url, name),
		jsonWithValidator[T]("flowstack", prefix, flowstackValidator(schema)),
		jsonWithValidator[T]("santhosh", prefix, santhoshValidator(schema)),
	} {
		got := new(T)
		must(0, library.decode(frame, got))
		if !reflect.DeepEqual(got, value) || !bytes.Equal(must(library.encode(value)), frame) {
			b.Fatalf("%s disagrees on %s", library.name, name)
		}
		encoders = append(encoders, contender{name: library.name, work: func() { must(library.encode(value)) }})
		decoders = append(decoders, contender{name: library.name, work: func() { must(0, library.decode(frame, new(T))) }})
		if library.validate == nil {
			continue
		}
		if library.validate([]byte("{}")) == nil {
			b.Fatalf("%s takes an empty %s", library.name, name)
		}
		validators = append(validators, contender{name: library.name, work: func() { must(0, library.validate(body)) }})
	}
	compare(b, name+"/encode", encoders...)
	compare(b, name+"/decode", decoders...)
	compare(b, name+"/validate", validators...)
}

func BenchmarkJSONSchema(b *testing.B) {
	url := registryURL(b)
	compareJSON[jsonOrder](b, url, "order")
	compareJSON[jsonPosition](b, url, "position")
	compareJSON[jsonWide](b, url, "wide")
}
