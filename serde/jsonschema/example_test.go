package jsonschema_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/jsonschema"
)

type Position struct {
	Latitude  float64 `json:"latitude"`
	Longitude float64 `json:"longitude"`
	Driver    *string `json:"driver,omitempty"`
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// startKanon stands in for a running `kanon serve`.
func startKanon() (registryURL, broker string, stop func()) {
	dir := must(os.MkdirTemp("", "kanon"))
	kanon := must(server.Start(context.Background(), server.Config{
		Listen: "127.0.0.1:0", Broker: server.BrokerConfig{Dir: dir, Listen: "127.0.0.1:0"}, Logger: slog.New(slog.DiscardHandler),
	}))
	return kanon.URL(), kanon.BrokerAddr(), func() { kanon.Close(); os.RemoveAll(dir) }
}

// A franz-go producer and consumer, with the schema derived from the Go type.
func Example() {
	registryURL, broker, stop := startKanon()
	defer stop()
	ctx := context.Background()
	kafka := must(kgo.NewClient(kgo.SeedBrokers(broker), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("positions")))
	defer kafka.Close()

	registry := must(serde.NewClient(registryURL))
	serializer := must(jsonschema.NewSerializer[Position](registry))
	value := must(serializer.Serialize(ctx, "positions", &Position{Latitude: 37.9838, Longitude: 23.7275}))
	must(kafka.ProduceSync(ctx, &kgo.Record{Topic: "positions", Value: value}).First())

	kafka.ForceMetadataRefresh()
	deserializer := must(jsonschema.NewDeserializer[Position](registry))
	for _, record := range kafka.PollFetches(ctx).Records() {
		position := must(deserializer.DeserializeRecord(ctx, record))
		fmt.Println(position.Latitude, position.Longitude)
	}
	// Output: 37.9838 23.7275
}

// A schema of your own can say more than a Go type, and every record is held to it.
func ExampleNewSerializer() {
	registryURL, _, stop := startKanon()
	defer stop()

	const schema = `{"title": "Position", "type": "object", "properties": {"latitude": {"minimum": -90, "maximum": 90}}}`
	serializer := must(jsonschema.NewSerializer[Position](must(serde.NewClient(registryURL)), serde.Schema(schema)))
	_, err := serializer.Serialize(context.Background(), "positions", &Position{Latitude: 137.5})
	fmt.Println(errors.Is(err, serde.ErrBadRecord), err)
	// Output: true field latitude: must be <= 90 but found 137.5
}

func ExampleSchemaOf() {
	fmt.Println(must(jsonschema.SchemaOf[Position]()))
	// Output: {"$schema":"http://json-schema.org/draft-07/schema#","title":"Position","type":"object","properties":{"latitude":{"type":"number"},"longitude":{"type":"number"},"driver":{"type":["string","null"]}},"required":["latitude","longitude"],"additionalProperties":false}
}
