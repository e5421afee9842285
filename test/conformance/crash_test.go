package conformance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

func fixed(n int64) sr.Schema {
	return sr.Schema{Schema: fmt.Sprintf(`{"type":"record","name":"R","fields":[{"name":"f%d","type":"int","default":0}]}`, n)}
}

// schemasTopic returns the keys and values that the topic holds up to a subject's record.
func schemasTopic(t *testing.T, broker, upTo string) string {
	client := kafkaClient(t, broker, kgo.ConsumeTopics("_schemas"))
	defer client.Close()
	var text strings.Builder
	for !strings.Contains(text.String(), upTo) {
		fetches := client.PollFetches(t.Context())
		must(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { fmt.Fprintf(&text, "%s %s\n", r.Key, r.Value) })
	}
	return text.String()
}

func TestCompactionAndKillsLoseNothingAcknowledged(t *testing.T) {
	server := kanontest.Serve(t, "--topic-setting", "segment.ms=50", "--topic-setting", "delete.retention.ms=0",
		"--topic-setting", "min.cleanable.dirty.ratio=0", "--broker-setting", "log.cleaner.backoff.ms=20")
	registry, ctx := registryClient(t, server.URL), t.Context()
	var (
		serial  atomic.Int64
		mu      sync.Mutex
		schemas = map[int]sr.SubjectSchema{}
		records = map[int64]string{}
	)
	register := func(ctx context.Context, subject string) (sr.SubjectSchema, error) {
		created, err := registry.CreateSchema(ctx, subject, fixed(serial.Add(1)))
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			if earlier, used := schemas[created.ID]; used {
				t.Errorf("ID %d was given to %+v and to %+v", created.ID, earlier, created)
			}
			schemas[created.ID] = created
		}
		return created, err
	}

	// The highest ID is hard-deleted, and compaction removes every trace of its schema.
	_, err := register(ctx, "kept")
	must(t, err)
	doomed, err := register(ctx, "doomed")
	must(t, err)
	for _, how := range []sr.DeleteHow{sr.SoftDelete, sr.HardDelete} {
		_, err := registry.DeleteSubject(ctx, "doomed", how)
		must(t, err)
	}
	server.Await(t, func() bool {
		marker := fmt.Sprint("marker-", serial.Add(1))
		must(t, registry.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatNone}, marker)[0].Err)
		time.Sleep(50 * time.Millisecond)
		return !strings.Contains(schemasTopic(t, server.Broker, marker), `"SCHEMA","subject":"doomed"`)
	})
	server.Kill()
	server.Start(t)

	rounds := 4
	if kanontest.Full() {
		rounds = 50
	}
	for range rounds {
		load, stop := context.WithCancel(ctx)
		producer := kafkaClient(t, server.Broker, kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0))
		must(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "events"}).FirstErr())
		var working sync.WaitGroup
		for worker := range 4 {
			working.Go(func() {
				for load.Err() == nil {
					_, _ = register(load, fmt.Sprint("subject-", worker%2, "-", rand.IntN(20))) // The kill fails some.
				}
			})
		}
		working.Go(func() {
			for load.Err() == nil {
				record := &kgo.Record{Topic: "events", Value: strconv.AppendInt(nil, serial.Add(1), 10)}
				if producer.ProduceSync(load, record).FirstErr() == nil {
					records[record.Offset] = string(record.Value)
				}
			}
		})
		target := serial.Load() + 100 + rand.Int64N(200)
		server.Await(t, func() bool { return serial.Load() > target })
		server.Kill()
		stop()
		producer.Close()
		working.Wait()
		server.Start(t)
	}

	for id, want := range schemas {
		got, err := registry.SchemaByVersion(ctx, want.Subject, want.Version)
		if gone := id == doomed.ID; gone != (err != nil) || !gone && (got.ID != id || got.Schema.Schema != want.Schema.Schema) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
	t.Logf("%d kills, %d schemas, %d records", rounds+1, len(schemas), len(records))
	consumer := kafkaClient(t, server.Broker, kgo.ConsumeTopics("events"))
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for len(records) > 0 {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("%d acknowledged records are missing: %v", len(records), err)
		}
		fetches.EachRecord(func(r *kgo.Record) {
			if records[r.Offset] == string(r.Value) {
				delete(records, r.Offset)
			}
		})
	}
}
