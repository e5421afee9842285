package kafkaclients

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/kanon/kanon/test/internal/peers"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// allCodecs is in the order of their numbers on the wire.
var allCodecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// padding is a value that every client finds worth compressing.
var padding = strings.Repeat("a", 2000)

// An exercise creates a topic of three partitions and sends each a record in each
// codec, keyed by the codec's name and with the header from=topic. It sends one
// more in a transaction that aborts and one in a transaction that commits. Then it
// reads all committed records in a group named like the topic, commits, and
// returns their keys.
type exercise func(t *testing.T, broker, topic string, codecs []string) []string

func script(command func(*testing.T) *exec.Cmd, env func(*testing.T) string) exercise {
	return func(t *testing.T, broker, topic string, codecs []string) []string {
		cmd := command(t)
		cmd.Args = append(append(cmd.Args, broker, topic, padding), codecs...)
		return strings.Fields(output(t, cmd, env(t)))
	}
}

func TestClients(t *testing.T) {
	server := kanontest.Serve(t)
	noEnv := func(*testing.T) string { return "" }
	for _, c := range []struct {
		name   string
		codecs []string
		run    exercise
	}{
		{"franz-go", allCodecs, franz},
		{"sarama", allCodecs, exerciseSarama},
		{"librdkafka", allCodecs, script(func(t *testing.T) *exec.Cmd { return exec.Command(peers.Python(t), "testdata/exercise.py") }, noEnv)},
		{"java", allCodecs, script(func(t *testing.T) *exec.Cmd { return java(t, "testdata/Exercise.java") }, noEnv)},
		{"kafkajs", allCodecs[:2], script(
			func(*testing.T) *exec.Cmd { return exec.Command("node", "testdata/exercise.js") },
			func(t *testing.T) string { return "NODE_PATH=" + peers.NodePath(t) })},
	} {
		t.Run(c.name, func(t *testing.T) {
			want := append(slices.Repeat(c.codecs, 3), "committed")
			got := c.run(t, server.Broker, c.name, c.codecs)
			slices.Sort(got)
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Errorf("the client read %v, want %v", got, want)
			}
			ends, missing := map[int32]int64{}, len(want)
			readCommitted(t, server.Broker, c.name, func(r *kgo.Record) bool {
				codec := max(0, slices.Index(allCodecs, string(r.Key)))
				if int(r.Attrs.CompressionType()) != codec || string(r.Value) != padding || len(r.Headers) != 1 || string(r.Headers[0].Value) != c.name {
					t.Errorf("the record %s has codec %d and the headers %v", r.Key, r.Attrs.CompressionType(), r.Headers)
				}
				ends[r.Partition], missing = r.Offset+1, missing-1
				return missing > 0
			})
			offsets, err := kadm.NewClient(connect(t, server.Broker)).FetchOffsets(t.Context(), c.name)
			must(t, err)
			for partition, end := range ends {
				if committed, _ := offsets.Lookup(c.name, partition); committed.At < end {
					t.Errorf("partition %d is committed up to %d of %d", partition, committed.At, end)
				}
			}
		})
	}
}

func franz(t *testing.T, broker, topic string, codecs []string) (keys []string) {
	ctx, manual := patient(t), kgo.RecordPartitioner(kgo.ManualPartitioner())
	_, err := kadm.NewClient(connect(t, broker)).CreateTopic(ctx, 3, -1, nil, topic)
	must(t, err)
	send := func(client *kgo.Client, key string, partition int32) {
		headers := []kgo.RecordHeader{{Key: "from", Value: []byte(topic)}}
		must(t, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: []byte(padding), Headers: headers}).FirstErr())
	}
	for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		client := connect(t, broker, manual, kgo.ProducerBatchCompression(codec))
		for partition := range int32(3) {
			send(client, codecs[i], partition)
		}
	}
	transactional := connect(t, broker, manual, kgo.TransactionalID(topic), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for _, key := range []string{"aborted", "committed"} {
		must(t, transactional.BeginTransaction())
		send(transactional, key, 0)
		must(t, transactional.EndTransaction(ctx, key == "committed"))
	}
	consumer := connect(t, broker, kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for len(keys) <= 3*len(codecs) {
		fetches := consumer.PollFetches(ctx)
		must(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { keys = append(keys, string(r.Key)) })
	}
	must(t, consumer.CommitUncommittedOffsets(ctx))
	return keys
}

func exerciseSarama(t *testing.T, broker, topic string, codecs []string) []string {
	brokers := []string{broker}
	configured := func(change func(*sarama.Config)) *sarama.Config {
		config := sarama.NewConfig()
		config.Producer.Return.Successes, config.Producer.Partitioner = true, sarama.NewManualPartitioner
		change(config)
		return config
	}
	admin, err := sarama.NewClusterAdmin(brokers, nil)
	must(t, err)
	defer admin.Close()
	must(t, admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: 3, ReplicationFactor: 1}, false))
	send := func(producer sarama.SyncProducer, key string, partition int32) {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{
			Topic: topic, Partition: partition, Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(padding),
			Headers: []sarama.RecordHeader{{Key: []byte("from"), Value: []byte(topic)}},
		})
		must(t, err)
	}
	for i, codec := range codecs {
		producer, err := sarama.NewSyncProducer(brokers, configured(func(c *sarama.Config) { c.Producer.Compression = sarama.CompressionCodec(i) }))
		must(t, err)
		for partition := range int32(3) {
			send(producer, codec, partition)
		}
		must(t, producer.Close())
	}
	producer, err := sarama.NewSyncProducer(brokers, configured(func(c *sarama.Config) {
		c.Producer.Idempotent, c.Producer.RequiredAcks, c.Producer.Transaction.ID, c.Net.MaxOpenRequests = true, sarama.WaitForAll, topic, 1
	}))
	must(t, err)
	defer producer.Close()
	must(t, producer.BeginTxn())
	send(producer, "aborted", 0)
	must(t, producer.AbortTxn())
	must(t, producer.BeginTxn())
	send(producer, "committed", 0)
	must(t, producer.CommitTxn())

	group, err := sarama.NewConsumerGroup(brokers, topic, configured(func(c *sarama.Config) {
		c.Consumer.Offsets.Initial, c.Consumer.IsolationLevel = sarama.OffsetOldest, sarama.ReadCommitted
	}))
	must(t, err)
	defer group.Close()
	ctx, stop := context.WithCancel(patient(t))
	defer stop()
	reader := &saramaReader{wanted: 3*len(codecs) + 1, stop: stop}
	must(t, group.Consume(ctx, []string{topic}, reader))
	return reader.keys
}

type saramaReader struct {
	wanted int
	stop   func()
	mu     sync.Mutex
	keys   []string
}

func (*saramaReader) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*saramaReader) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (r *saramaReader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		r.mu.Lock()
		if r.keys = append(r.keys, string(message.Key)); len(r.keys) == r.wanted {
			r.stop()
		}
		r.mu.Unlock()
	}
	return nil
}

func TestKcatResumesItsGroupAfterAKill(t *testing.T) {
	server := kanontest.Serve(t)
	for _, lines := range []string{"one\ntwo\n", "three\nfour\n"} {
		produce := exec.Command("kcat", "-b", server.Broker, "-P", "-t", "lines", "-z", "lz4")
		produce.Stdin = strings.NewReader(lines)
		output(t, produce)
		if got := output(t, exec.Command("kcat", "-b", server.Broker, "-G", "readers", "-X", "auto.offset.reset=earliest", "-c", "2", "lines")); got != lines {
			t.Fatalf("got %q, want %q", got, lines)
		}
		server.Kill()
		server.Start(t)
	}
}
