package protobuf_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/genproto/googleapis/type/date"
	"google.golang.org/genproto/googleapis/type/money"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/protobuf"
)

func check[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// exampleRegistry stands for a running `kanon serve`.
func exampleRegistry() (url string, stop func()) {
	dir := check(os.MkdirTemp("", "kanon"))
	running := check(server.Start(context.Background(), server.Config{
		Listen: "127.0.0.1:0",
		Broker: server.BrokerConfig{Dir: dir, Listen: "127.0.0.1:0"},
		Logger: slog.New(slog.DiscardHandler),
	}))
	return running.URL(), func() {
		running.Close()
		os.RemoveAll(dir)
	}
}

// Any generated message will do; money.Money stands for yours.
func Example() {
	url, stop := exampleRegistry()
	defer stop()
	ctx := context.Background()

	client := check(serde.NewClient(url))
	serializer := check(protobuf.NewSerializer[money.Money](client))
	record := &kgo.Record{Topic: "prices"}
	if err := serializer.SerializeRecord(ctx, record, &money.Money{CurrencyCode: "EUR", Units: 12}); err != nil {
		log.Fatal(err)
	}

	deserializer := check(protobuf.NewDeserializer[money.Money](client))
	price := check(deserializer.DeserializeRecord(ctx, record))
	fmt.Println(price.GetUnits(), price.GetCurrencyCode())
	// Output: 12 EUR
}

// Types that share a topic need a subject each. The last deserializer takes
// whatever the others do not, with the type that the record was written with.
func Example_severalEventTypes() {
	url, stop := exampleRegistry()
	defer stop()
	ctx := context.Background()

	client := check(serde.NewClient(url))
	prices := check(protobuf.NewSerializer[money.Money](client, serde.Strategy(serde.RecordName)))
	dates := check(protobuf.NewSerializer[date.Date](client, serde.Strategy(serde.RecordName)))
	topic := [][]byte{
		check(prices.Serialize(ctx, "events", &money.Money{Units: 12})),
		check(dates.Serialize(ctx, "events", &date.Date{Year: 2026})),
	}

	events := check(serde.NewEvents(
		check(protobuf.NewDeserializer[money.Money](client)),
		check(protobuf.NewDeserializer[dynamicpb.Message](client)),
	))
	for _, data := range topic {
		switch event := check(events.Deserialize(ctx, "events", data)).(type) {
		case *money.Money:
			fmt.Println("price", event.GetUnits())
		case *dynamicpb.Message:
			fmt.Println(event.Descriptor().FullName(), event.Get(event.Descriptor().Fields().ByName("year")))
		}
	}
	// Output:
	// price 12
	// google.type.Date 2026
}
