package avro_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"math/big"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
)

type Position struct {
	Latitude  float64 `avro:"latitude"`
	Longitude float64 `avro:"longitude"`
}

// A franz-go producer and consumer. The schema is derived from the struct, and
// registered with the first record.
func Example() {
	ctx := context.Background()
	registryURL, broker, stop := startKanon()
	defer stop()

	kafka, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("driver-positions"))
	check(err)
	defer kafka.Close()
	registry, err := serde.NewClient(registryURL)
	check(err)

	serializer, err := avro.NewSerializer[Position](registry, avro.Strict())
	check(err)
	record := &kgo.Record{Topic: "driver-positions"}
	check(serializer.SerializeRecord(ctx, record, &Position{Latitude: 37.98, Longitude: 23.73}))
	check(kafka.ProduceSync(ctx, record).FirstErr())

	deserializer, err := avro.NewDeserializer[Position](registry)
	check(err)
	fetches := kafka.PollFetches(ctx)
	check(fetches.Err())
	for _, record := range fetches.Records() {
		position, err := deserializer.DeserializeRecord(ctx, record)
		check(err)
		fmt.Printf("%+v\n", *position)
	}
	// Output: {Latitude:37.98 Longitude:23.73}
}

// One value serves every record, and its strings are parts of the record's bytes.
func ExampleBorrowInput() {
	type Visit struct {
		Page string   `avro:"page"`
		Tags []string `avro:"tags"`
	}
	ctx := context.Background()
	registryURL, _, stop := startKanon()
	defer stop()
	registry, err := serde.NewClient(registryURL)
	check(err)
	serializer, err := avro.NewSerializer[Visit](registry)
	check(err)
	deserializer, err := avro.NewDeserializer[Visit](registry, avro.BorrowInput())
	check(err)

	var buffer []byte
	var visit Visit
	var pages []string
	for _, sent := range []Visit{{"/home", []string{"new", "mobile"}}, {"/cart", []string{"mobile"}}} {
		buffer, err = serializer.Append(ctx, buffer[:0], "visits", &sent)
		check(err)
		check(deserializer.DeserializeInto(ctx, "visits", buffer, &visit))
		fmt.Println(visit.Page, visit.Tags)
		// The next record overwrites the buffer, so what must last is copied.
		pages = append(pages, strings.Clone(visit.Page))
	}
	fmt.Println(pages)
	// Output:
	// /home [new mobile]
	// /cart [mobile]
	// [/home /cart]
}

func ExampleSchemaOf() {
	type Payment struct {
		Amount *big.Rat  `avro:"amount,decimal(12,2)"`
		Day    time.Time `avro:"day,date"`
		Note   *string   `avro:"note"`
	}
	schema, err := avro.SchemaOf[Payment]()
	check(err)
	fmt.Println(schema)
	// Output: {"type":"record","name":"Payment","fields":[{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}},{"name":"day","type":{"type":"int","logicalType":"date"}},{"name":"note","type":["null","string"],"default":null}]}
}

// A generic deserializer reads records of any schema.
func ExampleNewDeserializer_generic() {
	ctx := context.Background()
	registryURL, _, stop := startKanon()
	defer stop()
	registry, err := serde.NewClient(registryURL)
	check(err)
	serializer, err := avro.NewSerializer[Position](registry, avro.Strict())
	check(err)
	data, err := serializer.Serialize(ctx, "driver-positions", &Position{Latitude: 37.98, Longitude: 23.73})
	check(err)

	deserializer, err := avro.NewDeserializer[map[string]any](registry)
	check(err)
	value, err := deserializer.Deserialize(ctx, "driver-positions", data)
	check(err)
	fmt.Println(*value)
	// Output: map[latitude:37.98 longitude:23.73]
}

// startKanon stands in for a running "kanon serve".
func startKanon() (registryURL, broker string, stop func()) {
	dir, err := os.MkdirTemp("", "kanon-example")
	check(err)
	kanon, err := server.Start(context.Background(), server.Config{
		Listen: "127.0.0.1:0",
		Broker: server.BrokerConfig{Dir: dir, Listen: "127.0.0.1:0"},
		Logger: slog.New(slog.DiscardHandler),
	})
	check(err)
	return kanon.URL(), kanon.BrokerAddr(), func() {
		check(kanon.Close())
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
