// Package flink runs Flink SQL on Kanon's registry and broker.
package flink

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/kanon/kanon/test/internal/peers"
)

const order = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"cents","type":"long"}]}`

func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	var failure strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &failure
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, output, &failure)
	}
	return string(output)
}

func TestAvroConfluentIntoAnExactlyOnceSink(t *testing.T) {
	server := kanontest.Serve(t)
	kanon := func(input string, args ...string) string {
		return run(t, input, kanontest.Binary(t), append(args, "--bootstrap-server", server.Broker, "--property", "schema.registry.url="+server.URL)...)
	}
	var orders strings.Builder
	var want []string
	for id := range 100 {
		fmt.Fprintf(&orders, `{"id":%d,"cents":%d}`+"\n", id, id*100)
		if id >= 50 {
			want = append(want, fmt.Sprintf(`{"id":%d,"euros":%[1]d}`, id))
		}
	}
	kanon(orders.String(), "produce", "--topic", "orders", "--property", "value.schema="+order)

	connection := fmt.Sprintf(`'connector' = 'kafka', 'properties.bootstrap.servers' = '%s', 'format' = 'avro-confluent', 'avro-confluent.url' = '%s'`, server.Broker, server.URL)
	run(t, "", "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", peers.FlinkClasspath(t), "testdata/RunSql.java",
		`CREATE TABLE orders (id BIGINT NOT NULL, cents BIGINT NOT NULL) WITH (`+connection+`,
			'topic' = 'orders', 'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset', 'properties.group.id' = 'flink')`,
		`CREATE TABLE large_orders (id BIGINT NOT NULL, euros BIGINT NOT NULL) WITH (`+connection+`, 'topic' = 'large-orders',
			'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = 'large-orders', 'properties.transaction.timeout.ms' = '600000')`,
		`INSERT INTO large_orders SELECT id, cents / 100 FROM orders WHERE cents >= 5000`)

	// Flink has registered the sink's schema, or its records could not be printed.
	got := strings.Fields(kanon("", "consume", "--topic", "large-orders", "--from-beginning", "--isolation-level", "read_committed", "--max-messages", "50"))
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}

	client, err := kgo.NewClient(kgo.SeedBrokers(server.Broker), kgo.ConsumeTopics("large-orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(t.Context(), "large-orders")
	if err != nil {
		t.Fatal(err)
	}
	inTransactions := 0
	for next := int64(0); next < ends["large-orders"][0].Offset; {
		for _, record := range client.PollFetches(t.Context()).Records() {
			next = record.Offset + 1
			if record.Attrs.IsTransactional() && !record.Attrs.IsControl() {
				inTransactions++
			}
		}
	}
	if inTransactions != len(want) {
		t.Errorf("transactions committed %d records, want %d", inTransactions, len(want))
	}
}
