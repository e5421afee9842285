package topicscan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// A few kilobytes of a fetch can expand to gigabytes of records, so a scan opens one
// batch at a time and hands its records over in parts.
const (
	// maxBatchBytes is the most that one batch may take once decompressed. Two batches
	// of over 4 MiB can be open in the whole process, and further ones wait.
	maxBatchBytes = 100 << 20
	// A part ends when it has maxPartItems records and headers.
	maxPartItems = 1024
	// maxHeaders is for one record. Each takes 40 bytes in memory and 2 in a batch.
	maxHeaders = 100_000
	// maxOldFormatBytes is what the message sets of one fetch may expand to.
	maxOldFormatBytes = 16 << 20
)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// fetched is what one fetch brought: whole batches that cover the offsets from start
// up to end. The first and last batch may reach beyond those.
type fetched struct {
	start, end int64
	batches    []batch.Batch
	aborted    []abortedTransaction
	size       int
}

// split cuts a fetch's bytes into batches, and moves end past them. Kafka may cut the
// last batch short; the next fetch brings it whole.
func (f *fetched) split(data []byte) error {
	f.size = len(data)
	for len(data) > 0 {
		if batch.OldFormat(data) {
			return f.convertOldFormat(data)
		}
		b := batch.Batch(data)
		if len(b) < batch.HeaderSize || b.Size() > int64(len(b)) {
			return nil
		}
		if b.CheckHeader() != nil || !b[:b.Size()].Intact() {
			return fmt.Errorf("the batch at offset %d: %w", b.BaseOffset(), kerr.CorruptMessage)
		}
		f.batches, f.end, data = append(f.batches, b[:b.Size()]), max(f.end, b.NextOffset()), data[b.Size():]
	}
	return nil
}

// convertOldFormat has franz-go read the message sets at the start of data, which were
// written before Kafka 0.11, and turns each record into a batch. Whatever follows them
// is left to the next fetch.
func (f *fetched) convertOldFormat(data []byte) error {
	if len(f.batches) > 0 {
		return nil
	}
	var size int64
	for batch.OldFormat(data[size:]) {
		length := batch.Batch(data[size:]).Size() // It stands in the same place in every format.
		if length <= 0 || size+length > int64(len(data)) {
			break
		}
		size += length
	}
	raw := &kmsg.FetchResponseTopicPartition{RecordBatches: data[:size]}
	read, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: f.start}, raw, &limitedDecompressor{maxOldFormatBytes}, nil)
	for _, r := range read.Records {
		b := batch.Build(batch.NoProducer, batch.Record{Key: r.Key, Value: r.Value, Timestamp: r.Timestamp.UnixMilli()})
		b.Place(r.Offset)
		f.batches = append(f.batches, b)
	}
	f.end = max(f.end, next)
	return read.Err
}

// limitedDecompressor is a kgo.Decompressor that gives out so many bytes in all.
type limitedDecompressor struct{ left int }

func (l *limitedDecompressor) Decompress(data []byte, codec kgo.CompressionCodecType) (out []byte, err error) {
	err = batch.Decompress(batch.Codec(codec), data, l.left, func(decompressed []byte) error {
		out = slices.Clone(decompressed)
		return nil
	})
	l.left -= len(out)
	return out, err
}

// isAborted reports whether a batch belongs to an aborted transaction. It must be called
// for each batch in order, since a marker ends its producer's entry in the list.
func (f *fetched) isAborted(b batch.Batch) bool {
	if !b.Transactional() {
		return false
	}
	i := slices.IndexFunc(f.aborted, func(a abortedTransaction) bool {
		return a.ProducerID == b.ProducerID() && a.FirstOffset <= b.BaseOffset()
	})
	if i >= 0 && b.Control() {
		f.aborted = slices.Delete(f.aborted, i, i+1)
	}
	return i >= 0
}

// delivery hands one partition's records to its visitor. It reuses their memory.
type delivery struct {
	topic     string
	partition int32
	visit     Visitor
	// reported is the offset up to which the visitor has been told of progress.
	reported int64

	records  []kgo.Record
	pointers []*kgo.Record
	headers  []kgo.RecordHeader
}

func (d *delivery) deliver(ctx context.Context, f fetched) error {
	for _, b := range f.batches {
		if err := ctx.Err(); err != nil {
			return err
		}
		aborted := f.isAborted(b)
		if aborted || b.Control() || b.NextOffset() <= f.start || b.BaseOffset() >= f.end {
			continue
		}
		err := d.deliverBatch(b, f.start, f.end)
		if err != nil {
			return err
		}
	}
	return d.flush(f.end)
}

// deliverBatch delivers a batch's records from start up to end.
func (d *delivery) deliverBatch(b batch.Batch, start, end int64) error {
	var visitorErr error
	left := b.Count()
	err := b.Each(maxBatchBytes, func(record *batch.Record) error {
		left--
		if record.Offset >= start && record.Offset < end {
			if err := d.add(b, record); err != nil {
				return err
			}
		}
		// Decompressed bytes are gone once Each returns.
		lastChance := left == 0 && b.Codec() != batch.None
		if lastChance || len(d.records)+len(d.headers) >= maxPartItems {
			visitorErr = d.flush(min(record.Offset+1, end))
		}
		return visitorErr
	})
	if err == nil || visitorErr != nil {
		return err
	}
	if errors.Is(err, kerr.MessageTooLarge) {
		err = fmt.Errorf("the batch takes over %d MiB once decompressed", maxBatchBytes>>20)
	}
	return readError(d.topic, d.partition, b.BaseOffset(), err)
}

func (d *delivery) add(b batch.Batch, record *batch.Record) error {
	if record.HeaderCount() > maxHeaders {
		return fmt.Errorf("a record has over %d headers", maxHeaders)
	}
	first := len(d.headers)
	record.Headers(func(key, value []byte) {
		d.headers = append(d.headers, kgo.RecordHeader{Key: string(key), Value: value})
	})
	attributes := kgo.RecordAttrsOpts{Codec: kgo.CompressionCodecType(b.Codec()), Transactional: b.Transactional()}
	if b.AppendTime() {
		attributes.TimestampType = 1
	}
	d.records = append(d.records, kgo.Record{
		Topic: d.topic, Partition: d.partition, Offset: record.Offset, Timestamp: time.UnixMilli(record.Timestamp),
		Key: record.Key, Value: record.Value, Headers: slices.Clip(d.headers[first:]),
		Attrs: kgo.NewRecordAttrs(attributes), ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), LeaderEpoch: -1,
	})
	return nil
}

// flush gives the visitor the records so far, which lie before the offset next.
func (d *delivery) flush(next int64) error {
	if next <= d.reported && len(d.records) == 0 {
		return nil
	}
	d.pointers = d.pointers[:0]
	for i := range d.records {
		d.pointers = append(d.pointers, &d.records[i])
	}
	err := d.visit(d.pointers, next-d.reported)
	// Left in place, the records would keep a large batch in memory.
	clear(d.records)
	clear(d.headers)
	d.records, d.headers, d.reported = d.records[:0], d.headers[:0], next
	return err
}
