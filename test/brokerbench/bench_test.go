package brokerbench

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// sizes returns how often each load runs, its bytes, and the bytes stored before a crash.
func sizes() (rounds, load, stored int) {
	if kanontest.Full() {
		return 7, 200 * megabyte, 2000 * megabyte
	}
	return 1, megabyte, 10 * megabyte
}

// BenchmarkBesideKafka wants -benchtime=1x: each row decides its own length.
func BenchmarkBesideKafka(b *testing.B) {
	rounds, load, stored := sizes()
	names, brokers := [2]string{"kanon", "kafka"}, [2]*broker{startKanon(b), startKafka(b)}
	for _, k := range brokers {
		for _, size := range []int{100, 1000} {
			topic := k.newTopic(b, "", nil)
			k.pushBatches(b, topic, randomValue(size), 3*load)
			k.produce(b, topic, randomValue(size), load)
			k.consume(b, topic, load/size)
		}
	}
	for _, durability := range []string{"no-fsync", "fsync"} {
		settings := map[string]*string{}
		if durability == "fsync" {
			settings["flush.messages"] = new("1")
		}
		for _, size := range []int{100, 1000} {
			var produced, consumed, pushed [2]cost
			for round := range rounds {
				for turn := range brokers {
					i := (round + turn) % len(brokers)
					k, value := brokers[i], randomValue(size)
					topic := k.newTopic(b, "", settings)
					produced[i].measure(b, k, load, func() { k.produce(b, topic, value, load) })
					consumed[i].measure(b, k, load, func() { k.consume(b, topic, load/size) })
					pushed[i].measure(b, k, load, func() { k.pushBatches(b, topic, value, load) })
				}
			}
			// Kanon frees a deleted topic's pages at once, and Kafka a minute later. Freed pages
			// cost less than untouched ones in a virtual machine, so none are freed between turns.
			for _, k := range brokers {
				k.deleteTopics(b)
			}
			for i, work := range []string{"produce", "consume", "ready-batches"} {
				b.Run(fmt.Sprintf("%s/%dB/%s", durability, size, work), func(b *testing.B) { report(b, names, [...][2]cost{produced, consumed, pushed}[i]) })
			}
		}
	}
	b.Run("memory", func(b *testing.B) {
		reportPair(b, "peak-MB", brokers[0].peakMB(b), brokers[1].peakMB(b))
	})

	var recovery, small, large [2]float64
	for i, k := range brokers {
		topic := k.newTopic(b, "", nil)
		k.resetPeak(b)
		k.pushBatches(b, topic, randomValue(1000), stored/10)
		small[i] = k.peakMB(b)
		k.pushBatches(b, topic, randomValue(1000), stored-stored/10)
		large[i] = k.peakMB(b)
		k.process.Kill()
		recovery[i] = k.firstProduce(b, topic).Seconds()
		k.process.Kill()
	}
	b.Run("memory-as-the-log-grows-tenfold", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(small[0], "before-MB")
		b.ReportMetric(large[0], "after-MB")
	})
	b.Run("crash-to-first-produce", func(b *testing.B) { reportPair(b, "s", recovery[0], recovery[1]) })
}

func reportPair(b *testing.B, unit string, kanon, kafka float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(kanon, "kanon-"+unit)
	b.ReportMetric(kafka, "kafka-"+unit)
	b.ReportMetric(kanon/kafka, "x-kafka")
}

// firstProduce starts a killed broker, and times how long a record for the topic
// takes to be acknowledged.
func (k *broker) firstProduce(b *testing.B, topic string) time.Duration {
	start := time.Now()
	k.process = k.launch()
	client := k.connect(b, kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.UnknownTopicRetries(-1))
	defer client.Close()
	k.process.Await(b, func() bool { return client.Ping(b.Context()) == nil })
	must(b, client.ProduceSync(b.Context(), &kgo.Record{Topic: topic}).FirstErr())
	return time.Since(start)
}

// BenchmarkValidation produces the order payload to `kanon serve` as it comes, with
// and without payload validation.
func BenchmarkValidation(b *testing.B) {
	rounds, load, _ := sizes()
	payload := func(name string) []byte {
		text, err := os.ReadFile(filepath.Join("..", "..", "testdata", "bench", name))
		must(b, err)
		return text
	}
	server := kanontest.Serve(b)
	registry, err := sr.NewClient(sr.URLs(server.URL))
	must(b, err)
	registered, err := registry.CreateSchema(b.Context(), "validated-value", sr.Schema{Schema: string(payload("order.avsc"))})
	must(b, err)
	schema, err := avro.Format{}.Parse(schemas.Source{Text: registered.Schema.Schema}, schemas.ParseOptions{})
	must(b, err)
	codec, err := schema.Codec("")
	must(b, err)
	value, err := codec.AppendBody(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)), payload("order.avro.json"), schemas.JSONOptions{})
	must(b, err)

	k, names := &broker{addr: server.Broker, process: server.Process}, [2]string{"validated", "plain"}
	k.newTopic(b, names[0], map[string]*string{"kanon.value.validation": new("payload")})
	k.newTopic(b, names[1], nil)
	var produced, pushed [2]cost
	for range rounds {
		for i, topic := range names {
			produced[i].measure(b, k, load, func() { k.produce(b, topic, value, load) })
			pushed[i].measure(b, k, load, func() { k.pushBatches(b, topic, value, load) })
		}
	}
	b.Run("produce", func(b *testing.B) { report(b, names, produced) })
	b.Run("ready-batches", func(b *testing.B) { report(b, names, pushed) })
}
