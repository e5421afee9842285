package topicscan_test

import (
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/internal/client/topicscan"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTopic returns a client of a broker with the topic "t".
func newTopic(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	b, err := broker.Open(broker.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	client, err := kgo.NewClient(append(options, kgo.Dialer(b.Dial), kgo.DefaultProduceTopic("t"))...)
	must(t, err)
	t.Cleanup(client.Close)
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, "t")
	must(t, err)
	return client
}

func scan(t *testing.T, client *kgo.Client, isolation topicscan.Isolation, visit func([]*kgo.Record)) error {
	t.Helper()
	topic, err := topicscan.Open(t.Context(), client, "t", isolation)
	must(t, err)
	left := topic.Offsets()
	err = topic.Scan(t.Context(), func(topicscan.Partition) topicscan.Visitor {
		return func(records []*kgo.Record, passed int64) error {
			left -= passed
			visit(records)
			return nil
		}
	})
	if err == nil && left != 0 {
		t.Errorf("%d offsets were not reported as passed", left)
	}
	return err
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestBatchesThatExpandAreOpenedOneAtATime(t *testing.T) {
	const batches, size = 25, 6 << 20
	client := newTopic(t, kgo.ProducerBatchCompression(kgo.GzipCompression()), kgo.ProducerBatchMaxBytes(2*size))
	value := make([]byte, size)
	for range batches {
		must(t, client.ProduceSync(t.Context(), kgo.SliceRecord(value)).FirstErr())
	}
	before, most, count := liveBytes(), 0, 0
	must(t, scan(t, client, topicscan.Everything, func(records []*kgo.Record) {
		most, count = max(most, liveBytes()-before), count+len(records)
	}))
	if count != batches || most > 5*size {
		t.Errorf("%d records took %d MiB at once", count, most>>20)
	}
}

func TestTransactionsHeadersAndParts(t *testing.T) {
	client := newTopic(t, kgo.TransactionalID("x"), kgo.ManualFlushing())
	for _, word := range []string{"kept", "aborted", "also kept"} {
		must(t, client.BeginTransaction())
		for i := range 3000 {
			client.Produce(t.Context(), &kgo.Record{Value: []byte(word), Headers: []kgo.RecordHeader{{Key: "n", Value: fmt.Append(nil, i)}}}, nil)
		}
		must(t, client.Flush(t.Context()))
		must(t, client.EndTransaction(t.Context(), word != "aborted"))
	}
	for isolation, want := range map[topicscan.Isolation]string{
		topicscan.OnlyCommitted: "map[also kept:3000 kept:3000]",
		topicscan.Everything:    "map[aborted:3000 also kept:3000 kept:3000]",
	} {
		counts := map[string]int{}
		must(t, scan(t, client, isolation, func(records []*kgo.Record) {
			for _, r := range records {
				if len(records) > 1024 || len(r.Headers) != 1 || string(r.Headers[0].Value) != fmt.Sprint(counts[string(r.Value)]) {
					t.Errorf("among %d records, offset %d has the headers %q", len(records), r.Offset, r.Headers)
				}
				counts[string(r.Value)]++
			}
		}))
		if fmt.Sprint(counts) != want {
			t.Errorf("got %v, want %s", counts, want)
		}
	}
	err := scan(t, client, topicscan.Everything, func([]*kgo.Record) { panic("in a visitor") })
	if err == nil || !strings.Contains(err.Error(), "in a visitor") {
		t.Errorf("a panic gave %v", err)
	}
}
