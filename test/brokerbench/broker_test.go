package brokerbench

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kanon/kanon/internal/testkit/rawbatch"
	"github.com/kanon/kanon/test/internal/kafkatest"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

const (
	partitions = 4
	megabyte   = 1_000_000
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// broker is either of the two.
type broker struct {
	addr, dir string
	process   *kanontest.Process
	// launch starts it again after a kill, without waiting.
	launch func() *kanontest.Process
	// topics are those that exist, and made counts all that ever did.
	topics []string
	made   int
}

// startKanon leaves fsync to flush.messages, as Kafka does.
func startKanon(b *testing.B) *broker {
	k := &broker{addr: kanontest.FreeAddr(b), dir: b.TempDir()}
	k.launch = func() *kanontest.Process {
		return kanontest.Start(b, exec.Command(kanontest.Binary(b), "broker", "--data-dir", k.dir, "--broker-listen", k.addr, "--broker-setting", "kanon.fsync.before.ack=false"))
	}
	k.process = k.launch()
	k.process.Await(b, func() bool { return strings.Contains(k.process.Output(), "ready") })
	return k
}

func startKafka(b *testing.B) *broker {
	node := kafkatest.Start(b, kafkatest.Options{Stock: true}).Brokers[0]
	return &broker{addr: node.Addr, dir: node.DataDir, process: node.Process, launch: func() *kanontest.Process {
		node.Launch(b)
		return node.Process
	}}
}

func (k *broker) connect(b *testing.B, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(k.addr), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	must(b, err)
	return client
}

// newTopic returns a topic whose partitions all take records.
func (k *broker) newTopic(b *testing.B, name string, settings map[string]*string) string {
	client := k.connect(b)
	defer client.Close()
	k.made++
	name = cmp.Or(name, fmt.Sprint("topic-", k.made))
	k.topics = append(k.topics, name)
	_, err := kadm.NewClient(client).CreateTopic(b.Context(), partitions, 1, settings, name)
	must(b, err)
	for partition := range int32(partitions) {
		must(b, client.ProduceSync(b.Context(), &kgo.Record{Topic: name, Partition: partition}).FirstErr())
	}
	return name
}

func (k *broker) deleteTopics(b *testing.B) {
	client := k.connect(b)
	defer client.Close()
	deleted, err := kadm.NewClient(client).DeleteTopics(b.Context(), k.topics...)
	must(b, cmp.Or(err, deleted.Error()))
	k.topics = nil
}

func randomValue(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	return value
}

// produce sends about total bytes of values with franz-go's producer and acks=all.
func (k *broker) produce(b *testing.B, topic string, value []byte, total int) {
	client := k.connect(b, kgo.MaxBufferedRecords(16*megabyte/len(value)))
	defer client.Close()
	records := sync.Pool{New: func() any { return new(kgo.Record) }}
	done := func(record *kgo.Record, err error) {
		if records.Put(record); err != nil && !b.Failed() {
			b.Error(err)
		}
	}
	for i := range total / len(value) {
		record := records.Get().(*kgo.Record)
		*record = kgo.Record{Topic: topic, Partition: int32(i / 100 % partitions), Value: value}
		client.Produce(context.Background(), record, done)
	}
	must(b, client.Flush(b.Context()))
}

// consume reads that many records with franz-go's consumer.
func (k *broker) consume(b *testing.B, topic string, count int) {
	client := k.connect(b, kgo.ConsumeTopics(topic))
	defer client.Close()
	for count > 0 {
		fetches := client.PollFetches(b.Context())
		must(b, fetches.Err())
		count -= fetches.NumRecords()
	}
}

// pushBatches sends ready-made batches of about 64 KB over one connection for each
// partition. The client then costs little, so the broker sets the pace.
func (k *broker) pushBatches(b *testing.B, topic string, value []byte, total int) {
	count := 64_000 / len(value)
	records := slices.Repeat([]kmsg.Record{{Value: value}}, count)
	batch := rawbatch.Encode(time.Now().UnixMilli(), records, nil)
	var running sync.WaitGroup
	for partition := range int32(partitions) {
		client := k.connect(b, kgo.MaxVersions(kversion.V3_6_0())) // Later versions name topics by ID.
		running.Go(func() {
			defer client.Close()
			request := kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
				Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
			}}}
			for range total / partitions / (count * len(value)) {
				if response, err := request.RequestWith(b.Context(), client.SeedBrokers()[0]); err != nil || response.Topics[0].Partitions[0].ErrorCode != 0 {
					b.Error(response, err)
					return
				}
			}
		})
	}
	if running.Wait(); b.Failed() {
		b.FailNow()
	}
}

// peakMB is the most that has been resident.
func (k *broker) peakMB(b *testing.B) float64 {
	_, peak := k.process.MemoryMB(b)
	return peak
}

func (k *broker) resetPeak(b *testing.B) {
	must(b, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", k.process.Cmd.Process.Pid), []byte("5"), 0))
}

// cost holds each turn's megabytes a second, and the CPU time of broker and client for all turns.
type cost struct {
	rates          []float64
	megabytes      float64
	cpu, clientCPU time.Duration
}

// measure first has the kernel write back what earlier work left dirty, so that
// neither broker pays for the other's turn.
func (c *cost) measure(b *testing.B, k *broker, bytes int, work func()) {
	must(b, exec.Command("sync").Run())
	pid := k.process.Cmd.Process.Pid
	start, cpu, clientCPU := time.Now(), kanontest.CPUTime(pid), kanontest.CPUTime(os.Getpid())
	work()
	megabytes := float64(bytes) / megabyte
	c.rates = append(c.rates, megabytes/time.Since(start).Seconds())
	c.megabytes += megabytes
	c.cpu += kanontest.CPUTime(pid) - cpu
	c.clientCPU += kanontest.CPUTime(os.Getpid()) - clientCPU
}

func report(b *testing.B, names [2]string, costs [2]cost) {
	var ratios []float64
	for round, rate := range costs[0].rates {
		ratios = append(ratios, rate/costs[1].rates[round])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(kanontest.Median(ratios), "x-"+names[1])
	b.ReportMetric(costs[0].clientCPU.Seconds()*1000/costs[0].megabytes, "client-cpu-ms/MB")
	for i, c := range costs {
		b.ReportMetric(kanontest.Median(c.rates), names[i]+"-MB/s")
		b.ReportMetric(c.cpu.Seconds()*1000/c.megabytes, names[i]+"-cpu-ms/MB")
	}
}
