package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/registry"
)

// Places in Kafka's record batch.
const (
	batchLengthEnd  = 12
	batchCRCAt      = 17
	batchHeaderSize = 61

	transactionalBatch = 1 << 4
)

// authorHeader is the record header that holds [registry.Record.Author].
const authorHeader = "kanon.author"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batch is a record batch that has yet to be given its producer.
type batch struct{ kmsg.RecordBatch }

// sizeOf is the most that records take in a batch, without their authors.
func sizeOf(records ...registry.Record) int {
	size := 0
	for _, record := range records {
		size += len(record.Key) + len(record.Value) + registry.RecordOverhead
	}
	return size
}

// newBatch encodes records. One without a timestamp gets the present time.
func newBatch(records []registry.Record) batch {
	now, size := time.Now().UnixMilli(), sizeOf(records...)
	for _, record := range records {
		size += len(authorHeader) + len(record.Author)
	}
	b := batch{kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: cmp.Or(records[0].Timestamp, now),
		LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)), Records: make([]byte, 0, size),
	}}
	var encoded []byte
	for i, record := range records {
		timestamp := cmp.Or(record.Timestamp, now)
		b.MaxTimestamp = max(b.MaxTimestamp, timestamp)
		wire := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: timestamp - b.FirstTimestamp, Key: record.Key, Value: record.Value}
		if record.Author != nil {
			wire.Headers = []kmsg.Header{{Key: authorHeader, Value: record.Author}}
		}
		// Encoded with a Length of 0, a record is that one byte and its body.
		encoded = wire.AppendTo(encoded[:0])
		b.Records = append(kbin.AppendVarint(b.Records, int32(len(encoded)-1)), encoded[1:]...)
	}
	return b
}

// fit returns the records as a batch of at most room bytes, beside its header. It
// compresses them if it must: another registry may have stored a large schema
// compressed, and deleting that means writing it again.
func fit(records []registry.Record, room int) (batch, error) {
	b := newBatch(records)
	if len(b.Records) <= room {
		return b, nil
	}
	const bestGzip, bestZstd = 9, 4
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression().WithLevel(bestGzip), kgo.ZstdCompression().WithLevel(bestZstd)} {
		compressor, err := kgo.DefaultCompressor(codec)
		if err != nil {
			return batch{}, err
		}
		compressed, used := compressor.Compress(new(bytes.Buffer), b.Records)
		if used > kgo.CodecNone && len(compressed) <= room {
			b.Records, b.Attributes = compressed, int16(used)
			return b, nil
		}
	}
	// MaxAppendBytes does not count the authors, so they must give way.
	if slices.ContainsFunc(records, func(r registry.Record) bool { return r.Author != nil }) {
		records = slices.Clone(records)
		for i := range records {
			records[i].Author = nil
		}
		return fit(records, room)
	}
	return batch{}, fmt.Errorf("%w: it takes %d bytes, and max.message.bytes allows %d", registry.ErrTooLarge, len(b.Records), room)
}

// encode returns the batch as one producer sends it.
func (b batch) encode(from producerEpoch, sequence int32, transactional bool) []byte {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = from.id, from.epoch, sequence
	if transactional {
		b.Attributes |= transactionalBatch
	}
	encoded := b.AppendTo(make([]byte, 0, batchHeaderSize+len(b.Records)))
	binary.BigEndian.PutUint32(encoded[batchLengthEnd-4:], uint32(len(encoded)-batchLengthEnd))
	binary.BigEndian.PutUint32(encoded[batchCRCAt:], crc32.Checksum(encoded[batchCRCAt+4:], castagnoli))
	return encoded
}
