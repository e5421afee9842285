package hamba_test

import (
	"context"
	"log"

	avro "github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/hamba"
)

func Example() {
	type Position struct {
		Latitude float64 `avro:"latitude"`
	}
	schema := avro.MustParse(`{"type":"record","name":"Position","fields":[{"name":"latitude","type":"double"}]}`)

	client, err := serde.NewClient("localhost:8081")
	if err != nil {
		log.Fatal(err)
	}
	serializer, err := hamba.NewSerializer[Position](client, hamba.Schema(schema), hamba.Strict())
	if err != nil {
		log.Fatal(err)
	}
	record := &kgo.Record{Topic: "positions"}
	if err := serializer.SerializeRecord(context.Background(), record, &Position{Latitude: 37.98}); err != nil {
		log.Fatal(err)
	}
}
