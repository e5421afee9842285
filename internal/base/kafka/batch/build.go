package batch

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kanon/kanon/internal/base/kafka/buffers"
)

// Producer is who wrote a batch.
type Producer struct {
	ID            int64
	Epoch         int16
	Sequence      int32
	Transactional bool
}

// NoProducer stands for a writer that is not idempotent.
var NoProducer = Producer{ID: -1, Epoch: -1, Sequence: -1}

// Build encodes the keys, values and timestamps of one or more records.
func Build(producer Producer, records ...Record) Batch {
	b := make(Batch, HeaderSize, 256)
	first, latest := records[0].Timestamp, records[0].Timestamp
	var body []byte
	for i, record := range records {
		latest = max(latest, record.Timestamp)
		body = binary.AppendVarint(append(body[:0], 0), record.Timestamp-first)
		body = binary.AppendVarint(body, int64(i))
		body = kbin.AppendVarintBytes(kbin.AppendVarintBytes(body, record.Key), record.Value)
		body = append(body, 0) // No headers.
		b = kbin.AppendVarintBytes(b, body)
	}
	b[magicAt] = magic
	if producer.Transactional {
		order.PutUint16(b[attributesAt:], transactionalBit)
	}
	order.PutUint32(b[lastDeltaAt:], uint32(len(records)-1))
	order.PutUint64(b[firstTimestampAt:], uint64(first))
	order.PutUint64(b[maxTimestampAt:], uint64(latest))
	order.PutUint64(b[producerIDAt:], uint64(producer.ID))
	order.PutUint16(b[producerEpochAt:], uint16(producer.Epoch))
	order.PutUint32(b[sequenceAt:], uint32(producer.Sequence))
	order.PutUint32(b[countAt:], uint32(len(records)))
	return b.seal()
}

// Empty builds a batch without records that covers one offset, like those that
// compaction leaves.
func Empty(offset int64) Batch {
	b := Build(NoProducer, Record{Timestamp: -1})[:HeaderSize]
	order.PutUint32(b[countAt:], 0)
	b.Place(offset)
	return b.seal()
}

// Marker builds the control batch that ends a producer's transaction.
func Marker(id int64, epoch int16, commit bool, timestamp int64) Batch {
	// The key is a version and a type; the value a version and a coordinator epoch.
	record := Record{Timestamp: timestamp, Key: make([]byte, 4), Value: make([]byte, 6)}
	if commit {
		record.Key[3] = 1
	}
	b := Build(Producer{ID: id, Epoch: epoch, Sequence: -1}, record)
	order.PutUint16(b[attributesAt:], transactionalBit|controlBit)
	return b.seal()
}

// Commits reports whether a marker commits, rather than aborts, its transaction.
func (b Batch) Commits() bool {
	var record Record
	body, _ := field(b, HeaderSize)
	return record.parse(body) && len(record.Key) == 4 && record.Key[3] == 1
}

// Filter returns the batch with only the records that keep accepts, covering the
// same offsets. That is b itself if none is dropped.
func (b Batch) Filter(keep func(*Record) bool) (Batch, error) {
	var (
		kept   = buffers.Get(len(b))
		count  int32
		latest = int64(math.MinInt64)
	)
	kept.Resize(0)
	defer kept.Release()
	err := b.Each(math.MaxInt32, func(record *Record) error {
		if keep(record) {
			kept.Bytes, count, latest = append(kept.Bytes, record.encoded...), count+1, max(latest, record.Timestamp)
		}
		return nil
	})
	if err != nil || count == b.Count() {
		return b, err
	}
	filtered := slices.Clone(b[:HeaderSize])
	order.PutUint32(filtered[countAt:], uint32(count))
	if count == 0 {
		order.PutUint16(filtered[attributesAt:], b.attributes()&^codecBits)
		return filtered.seal(), nil
	}
	order.PutUint64(filtered[maxTimestampAt:], uint64(latest))
	compressed, err := compress(b.Codec(), kept.Bytes)
	if err != nil {
		return nil, err
	}
	return append(filtered, compressed...).seal(), nil
}
