package console

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry/registrytest"
)

func TestGroupThatSawNothingKeepsItsPlace(t *testing.T) {
	server := registrytest.Start(t)
	config := Config{
		Topic:      "t",
		Properties: map[string]string{"schema.registry.url": server.URL, "value.schema": `"int"`},
		Kafka:      map[string]string{"bootstrap.servers": server.Broker, "group.id": "g"},
		Warn:       t.Logf,
	}
	produce := func(line string) {
		if err := (Producer{Config: config, Input: strings.NewReader(line)}).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	var output strings.Builder
	consumer := Consumer{Config: config, Output: &output, Partition: -1, MaxRecords: 1, Idle: time.Minute}
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Broker))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	produce("1")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if offsets, _ := kadm.NewClient(client).FetchOffsets(ctx, "g"); len(offsets) > 0 {
				interrupt()
			}
		}
	}()
	if count, err := consumer.Run(ctx); count != 0 || err != nil {
		t.Fatalf("from the end: %d records, %v", count, err)
	}
	produce("2")
	if _, err := consumer.Run(t.Context()); err != nil || output.String() != "2\n" {
		t.Errorf("the next run printed %q, %v", &output, err)
	}
}
