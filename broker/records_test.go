package broker

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func TestRecordsRoundTripInEveryCodec(t *testing.T) {
	n := startNode(t, Config{})
	const count = 600
	value := func(i int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%d,", i), 100) }
	for name, codec := range codecs {
		n.createTopic(name, 1, "segment.bytes=100000")
		client := n.client(kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(20_000))
		var records []*kgo.Record
		for i := range count {
			records = append(records, &kgo.Record{Topic: name, Value: value(i), Headers: []kgo.RecordHeader{{Key: "n", Value: value(i)[:2]}}})
		}
		check(t, client.ProduceSync(n.ctx, records...).FirstErr())
	}
	n.crash()
	for name := range codecs {
		for i, r := range n.poll(n.client(kgo.ConsumeTopics(name), kgo.FetchMaxPartitionBytes(70_000)), count) {
			if r.Offset != int64(i) || !bytes.Equal(r.Value, value(i)) || !bytes.Equal(r.Headers[0].Value, value(i)[:2]) {
				t.Fatalf("%s: record %d came back as %+v", name, i, r)
			}
		}
	}
}

func TestDialWorksWithoutAListener(t *testing.T) {
	n := startNode(t, Config{ProtectedTopics: []string{"_schemas"}})
	n.createTopic("_schemas", 1, "cleanup.policy=compact")
	n.produce(n.client(kgo.Dialer(n.Dial)), "_schemas", "a=1", "b=2", "a")
	n.restart()
	equal(t, n.consume("_schemas", 3, kgo.Dialer(n.Dial)), "0:a=1 1:b=2 2:a")
}
