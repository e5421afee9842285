// Command outside sends one record through a registry and a broker, and prints it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
)

type Position struct {
	Latitude  float64 `avro:"latitude"`
	Longitude float64 `avro:"longitude"`
}

func main() {
	const topic = "driver-positions"
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	registry := must(serde.NewClient(os.Args[1]))
	kafka := must(kgo.NewClient(kgo.SeedBrokers(os.Args[2]), kgo.ConsumeTopics(topic), kgo.AllowAutoTopicCreation()))
	defer kafka.Close()

	value := must(must(avro.NewSerializer[Position](registry)).Serialize(ctx, topic, &Position{37.9838, 23.7275}))
	must(kafka.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: value}).First())

	fetches := kafka.PollRecords(ctx, 1)
	record := must(fetches.Records(), fetches.Err())[0]
	fmt.Println(*must(must(avro.NewDeserializer[Position](registry)).DeserializeRecord(ctx, record)))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
