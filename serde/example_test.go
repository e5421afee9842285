package serde_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
)

// startKanon stands in for "kanon serve".
func startKanon() (registryURL, broker string, stop func()) {
	dir := must(os.MkdirTemp("", "kanon-example"))
	running := must(server.Start(context.Background(), server.Config{
		Listen: "127.0.0.1:0",
		Broker: server.BrokerConfig{Dir: dir, Listen: "127.0.0.1:0"},
	}))
	return running.URL(), running.BrokerAddr(), func() {
		running.Close()
		os.RemoveAll(dir)
	}
}

// A franz-go producer and consumer. In these examples, must stops on an error.
func Example() {
	type Position struct {
		Latitude  float64 `avro:"latitude"`
		Longitude float64 `avro:"longitude"`
	}
	const topic = "driver-positions"
	registryURL, broker, stop := startKanon()
	defer stop()
	ctx := context.Background()
	kafka := must(kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(topic), kgo.AllowAutoTopicCreation()))
	defer kafka.Close()

	registry := must(serde.NewClient(registryURL))
	serializer := must(avro.NewSerializer[Position](registry, avro.Strict()))
	value := must(serializer.Serialize(ctx, topic, &Position{37.9838, 23.7275}))
	must(kafka.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: value}).First())

	deserializer := must(avro.NewDeserializer[Position](registry))
	for _, record := range kafka.PollFetches(ctx).Records() {
		position, err := deserializer.DeserializeRecord(ctx, record)
		switch {
		case serde.ShouldSkip(err):
			log.Printf("skipping offset %d: %v", record.Offset, err)
		case err != nil:
			log.Panic(err) // If serde.ShouldRetry(err), wait and try the record again.
		case position != nil:
			fmt.Printf("%+v\n", *position)
		}
	}
	// Output: {Latitude:37.9838 Longitude:23.7275}
}

func ExampleEvents() {
	type Booked struct {
		Ride string `avro:"ride"`
	}
	type Paid struct {
		Cents int64 `avro:"cents"`
	}
	registryURL, _, stop := startKanon()
	defer stop()
	ctx, registry := context.Background(), must(serde.NewClient(registryURL))

	byName := serde.Strategy(serde.TopicRecordName)
	values := [][]byte{
		must(must(avro.NewSerializer[Booked](registry, byName, avro.Strict())).Serialize(ctx, "rides", &Booked{"ride-1001"})),
		must(must(avro.NewSerializer[Paid](registry, byName, avro.Strict())).Serialize(ctx, "rides", &Paid{820})),
	}

	events := must(serde.NewEvents(must(avro.NewDeserializer[Booked](registry)), must(avro.NewDeserializer[Paid](registry))))
	for _, value := range values {
		switch event := must(events.Deserialize(ctx, "rides", value)).(type) {
		case *Booked:
			fmt.Println("booked", event.Ride)
		case *Paid:
			fmt.Println("paid", event.Cents)
		}
	}
	// Output:
	// booked ride-1001
	// paid 820
}
