package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"

	"github.com/kanon/kanon/schemas"
	avroschema "github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
)

var (
	ctx    = context.Background()
	client = must(serde.NewClient(os.Args[1]))
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// recoder returns a function that decodes a frame and encodes the value.
// Values travel in an interface, because compiling a serializer for each of the
// many types would take most of the test's time.
func recoder(topic string, options ...serde.Option) func([]byte) []byte {
	serializer, deserializer := must(avro.NewSerializer[any](client, options...)), must(avro.NewDeserializer[any](client, options...))
	if err := serializer.Prepare(ctx, topic); err != nil {
		panic(err)
	}
	return func(frame []byte) []byte {
		value := must(deserializer.Deserialize(ctx, topic, frame))
		if reflect.TypeOf(*value).Kind() != reflect.Struct {
			log.Fatalf("%s was decoded as a %T", topic, *value)
		}
		return must(serializer.Serialize(ctx, topic, value))
	}
}

type record interface {
	AvroName() string
	AvroSchema() string
	ReadAvro(*wire.Reader)
}

// checkReuse reads a body into a value that holds the record before, and into a new one.
func checkReuse(reused record, body []byte) {
	fresh := reflect.New(reflect.TypeOf(reused).Elem()).Interface().(record)
	plain, borrowing := wire.NewReader(body, schemas.Limits{}), wire.NewReader(body, schemas.Limits{})
	borrowing.Borrow()
	fresh.ReadAvro(&plain)
	reused.ReadAvro(&borrowing)
	if plain.Err() != nil || borrowing.Err() != nil || !reflect.DeepEqual(reused, fresh) {
		log.Fatalf("a reused %T is %+[1]v, %v; a new one is %+v, %v", reused, borrowing.Err(), fresh, plain.Err())
	}
}

// check sends sample records through a generated type, and through reflection
// on the same fields. Maps have no order, so it compares generic values.
func check(value record, generated, plain func(name string) serde.Option) {
	topic, schema := reflect.TypeOf(value).Elem().String(), serde.Schema(value.AvroSchema())
	recoders := []func([]byte) []byte{
		recoder(topic, schema, generated(value.AvroName())),
		recoder(topic, schema, plain(value.AvroName())),
	}
	registered := must(client.SchemaByVersion(ctx, topic+"-value", 1))
	codec := must(must(registered.Parse(avroschema.Format{})).Codec(""))
	generic := must(avro.NewDeserializer[any](client, avro.RefuseTrailing()))
	head := []byte{0, 0, 0, byte(registered.ID >> 8), byte(registered.ID)}
	for seed := range uint64(20) {
		frame := slices.Concat(head, must(codec.Sample(rand.New(rand.NewPCG(seed, 0)))))
		checkReuse(value, frame[len(head):])
		want := must(generic.Deserialize(ctx, topic, frame))
		for _, recode := range recoders {
			again := recode(frame)
			if got := must(generic.Deserialize(ctx, topic, again)); !reflect.DeepEqual(got, want) || len(again) != len(frame) {
				log.Fatalf("%s: %v became %v", topic, *want, *got)
			}
		}
	}
	fmt.Println("ok", topic)
}
