package batch

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/internal/base/kafka/fault"
)

// Record is one record of a batch. Its slices borrow from the batch or a buffer.
type Record struct {
	Offset, Timestamp int64
	// Key and Value are nil where they are null.
	Key, Value []byte
	// headers and encoded are as on the wire.
	headers, encoded []byte
}

// HeaderCount is how many headers the record has.
func (r *Record) HeaderCount() int64 {
	count, _ := varint(r.headers, 0)
	return count
}

// Headers calls visit with each of the record's headers.
func (r *Record) Headers(visit func(key, value []byte)) {
	count, at := varint(r.headers, 0)
	for range count {
		var key, value []byte
		key, at = field(r.headers, at)
		value, at = field(r.headers, at)
		visit(key, value)
	}
}

// malformed is the position that varint and field give after bad input. It is
// past any slice, so they keep giving it and callers need only check the last.
const malformed = int(^uint(0) >> 1)

func varint(data []byte, at int) (value int64, next int) {
	if at >= len(data) {
		return 0, malformed
	}
	if first := data[at]; first < 0x80 {
		return int64(first>>1) ^ -int64(first&1), at + 1
	}
	value, n := binary.Varint(data[at:])
	if n <= 0 {
		return 0, malformed
	}
	return value, at + n
}

// field reads a length and that many bytes; it gives nil for null.
func field(data []byte, at int) (value []byte, next int) {
	size, at := varint(data, at)
	if size == -1 {
		return nil, at
	}
	if size < 0 || size > int64(len(data)-at) {
		return nil, malformed
	}
	next = at + int(size)
	return data[at:next:next], next
}

// parse reads a record's body, leaving the deltas in Offset and Timestamp.
func (r *Record) parse(body []byte) bool {
	at := 1 // The attributes are unused.
	r.Timestamp, at = varint(body, at)
	r.Offset, at = varint(body, at)
	r.Key, at = field(body, at)
	r.Value, at = field(body, at)
	if at >= len(body) {
		return false
	}
	r.headers = body[at:]
	count, at := varint(body, at)
	for ; count > 0 && at != malformed; count-- {
		var key []byte
		key, at = field(body, at)
		if key == nil {
			return false
		}
		_, at = field(body, at)
	}
	return count == 0 && at == len(body)
}

// Each calls visit with every record until it returns an error. The record is
// valid only during the call. The records may take limit bytes once decompressed.
func (b Batch) Each(limit int, visit func(*Record) error) error {
	if b.Codec() == None {
		return b.each(b[HeaderSize:], visit)
	}
	err := Decompress(b.Codec(), b[HeaderSize:], limit, func(records []byte) error { return b.each(records, visit) })
	if errors.Is(err, errTooLarge) {
		return fault.New(kerr.MessageTooLarge, "the batch is over kanon.decompressed.batch.max.bytes (%d) once decompressed", limit)
	}
	return err
}

func (b Batch) each(records []byte, visit func(*Record) error) error {
	var (
		record     Record
		at         int
		baseOffset = b.BaseOffset()
		baseTime   = b.firstTimestamp()
		appendTime = b.AppendTime()
	)
	for i := range b.Count() {
		body, next := field(records, at)
		if !record.parse(body) {
			return fault.New(kerr.InvalidRecord, "record %d of %d is malformed", i, b.Count())
		}
		record.encoded, at = records[at:next], next
		record.Offset += baseOffset
		record.Timestamp += baseTime
		if appendTime {
			record.Timestamp = b.MaxTimestamp()
		}
		if err := visit(&record); err != nil {
			return err
		}
	}
	if at != len(records) {
		return fault.New(kerr.InvalidRecord, "the batch has bytes after its %d records", b.Count())
	}
	return nil
}

// OldFormat reports whether data starts with a message set of format 0 or 1.
func OldFormat(data []byte) bool { return len(data) > magicAt && data[magicAt] < magic }

// Parse checks the frame of what a client produced to one partition.
func Parse(data []byte) (Batch, error) {
	if OldFormat(data) {
		return nil, fault.New(kerr.InvalidRecord, "record format %d is not accepted; use format %d", data[magicAt], magic)
	}
	if len(data) < HeaderSize {
		return nil, fault.New(kerr.InvalidRecord, "%d bytes are too few for a batch", len(data))
	}
	b := Batch(data)
	if b.Size() < HeaderSize || b.Size() > int64(len(b)) || !b[:b.Size()].Intact() {
		return nil, fault.New(kerr.CorruptMessage, "the batch does not match its length or checksum")
	}
	if err := b.checkProduced(); err != nil {
		return nil, fault.New(kerr.InvalidRecord, "%v", err)
	}
	return b, nil
}

func (b Batch) checkProduced() error {
	switch {
	case b.Size() != int64(len(b)):
		return errors.New("a request may hold only one batch for each partition")
	case b.Control() || b.attributes()&deleteHorizonBit != 0:
		return errors.New("only the broker writes control batches and delete horizons")
	case b.Count() < 1 || b.Count()-1 != b.lastDelta():
		return fmt.Errorf("the batch has %d records but its last offset delta is %d", b.Count(), b.lastDelta())
	case b.ProducerID() >= 0 && (b.Sequence() < 0 || b.ProducerEpoch() < 0):
		return errors.New("the batch has a producer ID but no sequence number or epoch")
	case b.ProducerID() < 0 && b.Transactional():
		return errors.New("the batch is transactional but has no producer ID")
	}
	return b.CheckHeader()
}
