package broker

import (
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// These benchmarks send prepared requests, so they measure the broker and not a client.

func benchBroker(b *testing.B) (*Broker, wire) {
	broker, err := Open(Config{Dir: b.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	check(b, err)
	b.Cleanup(func() { check(b, broker.Close()) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	go broker.Serve(listener) //nolint:errcheck // The client would fail.
	socket, err := net.Dial("tcp", listener.Addr().String())
	check(b, err)
	w := wire{socket, b}
	check(b, w.createTopic("t", 1))
	return broker, w
}

func batchOf(recordSize, batchSize int) batch.Batch {
	records, source := make([]batch.Record, batchSize/recordSize), rand.NewChaCha8([32]byte{})
	for i := range records {
		records[i] = batch.Record{Value: make([]byte, recordSize), Timestamp: time.Now().UnixMilli()}
		_, _ = source.Read(records[i].Value) // It cannot fail.
	}
	return batch.Build(batch.NoProducer, records...)
}

// BenchmarkProduce keeps five requests in flight, as an idempotent producer does.
func BenchmarkProduce(b *testing.B) {
	for _, acks := range []int16{acksLeader, acksAll} {
		for _, recordSize := range []int{100, 1000} {
			b.Run(fmt.Sprintf("fsync=%t/record=%d", acks == acksAll, recordSize), func(b *testing.B) {
				broker, w := benchBroker(b)
				request, inFlight := frame(produceRequest("t", acks, batchOf(recordSize, 100_000))), 0
				b.SetBytes(100_000)
				b.ReportAllocs()
				for b.Loop() {
					w.send(request)
					if inFlight++; inFlight >= 5 {
						w.readFrame()
					}
				}
				for range min(inFlight, 4) {
					w.readFrame()
				}
				equal(b, broker.topics.Get("t").Log(0).Bounds().End, int64(b.N*(100_000/recordSize)))
			})
		}
	}
}

func BenchmarkFetch(b *testing.B) {
	const batches, records = 200, 100
	_, w := benchBroker(b)
	data := batchOf(1000, records*1000)
	for range batches {
		w.produced(produceRequest("t", acksLeader, data))
	}
	reply := make([]byte, 1<<21)
	b.SetBytes(int64(10 * len(data)))
	b.ReportAllocs()
	for i := 0; b.Loop(); i += 10 {
		w.send(frame(fetchRequest("t", int64(i%batches*records), 1<<20)))
		_, err := io.ReadFull(w, reply[:4])
		check(b, err)
		n, err := io.ReadFull(w, reply[:binary.BigEndian.Uint32(reply)])
		check(b, err)
		equal(b, n/len(data), 10)
	}
}

// BenchmarkRoundTrip is the registry's write: franz-go produces a small record in
// process and reads it back. The baseline is a bare write and sync.
func BenchmarkRoundTrip(b *testing.B) {
	value := make([]byte, 500)
	b.Run("broker", func(b *testing.B) {
		broker, _ := benchBroker(b)
		client, err := kgo.NewClient(kgo.Dialer(broker.Dial), kgo.ConsumeTopics("t"), kgo.ProducerLinger(0))
		check(b, err)
		defer client.Close()
		roundTrip := func() {
			check(b, client.ProduceSync(b.Context(), &kgo.Record{Topic: "t", Value: value}).FirstErr())
			equal(b, client.PollFetches(b.Context()).NumRecords(), 1)
		}
		for roundTrip(); b.Loop(); {
			roundTrip()
		}
	})
	b.Run("disk", func(b *testing.B) {
		file, err := disk.OS.Create(filepath.Join(b.TempDir(), "file"))
		check(b, err)
		defer file.Close()
		for position := int64(0); b.Loop(); position += int64(len(value)) {
			_, err := file.WriteAt(value, position)
			check(b, err)
			check(b, file.Sync())
		}
	})
}
