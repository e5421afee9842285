package store

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry"
)

// counter is a Machine that costs nothing.
type counter struct{ records int }

func (c *counter) Apply(applied []registry.Record)           { c.records += len(applied) }
func (*counter) Repairs([]registry.Record) []registry.Record { return nil }

func openInProcess(b *testing.B, k *kafka, machine Machine) *Store {
	s, err := Open(b.Context(), Config{Client: []kgo.Opt{kgo.SeedBrokers(k.addr), kgo.Dialer(k.Dial)}}, machine)
	check(b, err)
	return s
}

func kilobytes(n int) []registry.Record {
	batch := make([]registry.Record, n)
	for i := range batch {
		batch[i] = registry.Record{Key: fmt.Append(nil, i), Value: make([]byte, 1024)}
	}
	return batch
}

func BenchmarkAppend(b *testing.B) {
	s, batch := openInProcess(b, startKafka(b), &counter{}), kilobytes(1)
	defer s.Close()
	for b.Loop() {
		check(b, s.Append(b.Context(), anyOffset, batch))
	}
}

func BenchmarkReplay(b *testing.B) {
	const batches, batchSize = 1000, 100
	k := startKafka(b)
	s, batch := openInProcess(b, k, &counter{}), kilobytes(batchSize)
	for range batches {
		check(b, s.Append(b.Context(), anyOffset, batch))
	}
	s.Close()
	for b.Loop() {
		var replayed counter
		openInProcess(b, k, &replayed).Close()
		if replayed.records != batches*batchSize {
			b.Fatalf("replayed %d records", replayed.records)
		}
	}
}
