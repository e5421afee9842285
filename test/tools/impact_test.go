package tools

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/impact"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/test/internal/kafkatest"
	"github.com/kanon/kanon/test/internal/kanontest"
)

func frame(id int, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)
}

// testImpactOnACompactedTopic reads a topic with gaps, whose last offset is the
// marker of an aborted transaction. The ID 1 is that of the schema "string".
func testImpactOnACompactedTopic(t *testing.T, cluster *kafkatest.Cluster, registry string) {
	ctx := t.Context()
	client := cluster.Client(t, kgo.DefaultProduceTopic("names"), kgo.TransactionalID("names"))
	_, err := kadm.NewClient(client).CreateTopic(ctx, 1, 1, map[string]*string{
		"cleanup.policy": new("compact"), "segment.ms": new("1"), "min.cleanable.dirty.ratio": new("0"),
	}, "names")
	rt.Must(t, err)
	write := func(end kgo.TransactionEndTry, keys ...string) {
		rt.Must(t, client.BeginTransaction())
		for _, key := range keys {
			rt.Must(t, client.ProduceSync(ctx, &kgo.Record{Key: []byte(key), Value: frame(1, []byte("\x02x"))}).FirstErr())
		}
		rt.Must(t, client.EndTransaction(ctx, end))
	}
	write(kgo.TryCommit, "a", "a", "b", "a", "b")
	options := impact.Options{Registry: rt.Client(t, registry), Kafka: cluster.Client(t), Topic: "names", Progress: rt.NoProgress}
	cluster.Brokers[0].Await(t, func() bool {
		write(kgo.TryAbort, "c") // It also closes the segment before it.
		report, err := impact.Scan(ctx, options)
		rt.Must(t, err)
		return report.Records == 2
	})
	kanon(t, 0, "2 records", "impact", "--topic", "names", "--registry", registry, "--bootstrap-server", cluster.Bootstrap())
}

// BenchmarkImpact sets a scan with an Avro candidate against a franz-go consumer
// that only counts the same records, turn by turn.
func BenchmarkImpact(b *testing.B) {
	server := kanontest.Serve(b)
	payloads := filepath.Join(kanontest.Root(b), "testdata", "bench")
	parse := func(name string) schemas.Schema {
		text, err := os.ReadFile(filepath.Join(payloads, name+".avsc"))
		rt.Must(b, err)
		schema, err := formats.Parse(schemas.Avro, schemas.Source{Text: string(text)}, schemas.ParseOptions{})
		rt.Must(b, err)
		return schema
	}
	sizes := []int{20_000}
	if kanontest.Full() {
		sizes = []int{250_000, 1_000_000}
	}
	for _, payload := range [][2]string{{"position", "position"}, {"order", "order-reader"}} {
		for _, records := range sizes {
			topic := fmt.Sprintf("%s-%d", payload[0], records)
			b.Run(topic, func(b *testing.B) {
				options := impact.Options{Registry: rt.Client(b, server.URL), Topic: topic, Candidate: parse(payload[1]), Progress: rt.NoProgress}
				fill(b, server.Broker, options, parse(payload[0]), records)
				compare(b, server.Broker, options, records)
			})
		}
	}
}

func dial(b *testing.B, broker string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker))...)
	rt.Must(b, err)
	return client
}

// fill writes varied records to four partitions, with the producer's default compression.
func fill(b *testing.B, broker string, options impact.Options, writer schemas.Schema, records int) {
	id := rt.Register(b, options.Registry, remote.Version{Subject: options.Topic + "-value", Schema: writer.Canonical()})
	codec, err := writer.Codec("")
	rt.Must(b, err)
	random, values := rand.New(rand.NewPCG(1, 2)), make([][]byte, 10_000)
	for i := range values {
		body, err := codec.Sample(random)
		rt.Must(b, err)
		values[i] = frame(id, body)
	}
	client := dial(b, broker, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(b.Context(), 4, 1, nil, options.Topic)
	rt.Must(b, err)
	promise := kgo.AbortingFirstErrPromise(client)
	for range records {
		client.Produce(b.Context(), &kgo.Record{Topic: options.Topic, Value: values[random.IntN(len(values))]}, promise.Promise())
	}
	rt.Must(b, promise.Err())
}

func compare(b *testing.B, broker string, options impact.Options, records int) {
	var raw, scan time.Duration
	var peak uint64
	for b.Loop() {
		runtime.GC()
		start := time.Now()
		consumer := dial(b, broker, kgo.ConsumeTopics(options.Topic))
		for seen := 0; seen < records; {
			fetches := consumer.PollFetches(b.Context())
			rt.Must(b, fetches.Err())
			seen += fetches.NumRecords()
		}
		raw += time.Since(start)
		consumer.Close()

		runtime.GC()
		stopWatching := watchHeap(b.Context(), &peak)
		start = time.Now()
		options.Kafka = dial(b, broker)
		report, err := impact.Scan(b.Context(), options)
		scan += time.Since(start)
		stopWatching()
		options.Kafka.Close()
		if err != nil || report.Records != int64(records) || report.Unreadable != 0 {
			b.Fatalf("got %+v, %v", report, err)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*records)/raw.Seconds(), "raw-records/s")
	b.ReportMetric(float64(b.N*records)/scan.Seconds(), "impact-records/s")
	b.ReportMetric(raw.Seconds()/scan.Seconds(), "x-raw")
	b.ReportMetric(float64(peak)/1e6, "peak-heap-MB")
}

// watchHeap raises peak to the largest heap that it sees until it is stopped.
func watchHeap(ctx context.Context, peak *uint64) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			metrics.Read(sample)
			*peak = max(*peak, sample[0].Value.Uint64())
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}
