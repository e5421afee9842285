// Package batch reads, checks and builds Kafka's record batches, format 2.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// Where the fields of a batch's header lie.
const (
	lengthAt         = 8
	leaderEpochAt    = 12
	magicAt          = 16
	crcAt            = 17
	attributesAt     = 21
	lastDeltaAt      = 23
	firstTimestampAt = 27
	maxTimestampAt   = 35
	producerIDAt     = 43
	producerEpochAt  = 51
	sequenceAt       = 53
	countAt          = 57

	// HeaderSize is the size of a batch without records.
	HeaderSize = 61
)

// The bits of a batch's attributes.
const (
	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	deleteHorizonBit = 0x40
)

const magic = 2

var (
	order      = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Batch is an encoded batch. The accessors need only its first HeaderSize bytes.
type Batch []byte

// BaseOffset is the first offset that the batch covers.
func (b Batch) BaseOffset() int64 { return int64(order.Uint64(b)) }

// NextOffset is the first offset after those that the batch covers.
func (b Batch) NextOffset() int64 { return b.BaseOffset() + int64(b.lastDelta()) + 1 }

// Size is the length of the whole batch, according to its header.
func (b Batch) Size() int64 { return leaderEpochAt + int64(int32(order.Uint32(b[lengthAt:]))) }

// MaxTimestamp is the latest timestamp of any record.
func (b Batch) MaxTimestamp() int64 { return int64(order.Uint64(b[maxTimestampAt:])) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return int64(order.Uint64(b[producerIDAt:])) }

// ProducerEpoch is the producer's epoch.
func (b Batch) ProducerEpoch() int16 { return int16(order.Uint16(b[producerEpochAt:])) }

// Sequence is the producer's number for the first record.
func (b Batch) Sequence() int32 { return int32(order.Uint32(b[sequenceAt:])) }

// NextSequence is the number that the producer's next batch must start at.
func (b Batch) NextSequence() int32 { return (b.Sequence() + b.lastDelta() + 1) & math.MaxInt32 }

// Count is the number of records.
func (b Batch) Count() int32 { return int32(order.Uint32(b[countAt:])) }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecBits) }

// Transactional reports whether the batch is part of a transaction.
func (b Batch) Transactional() bool { return b.attributes()&transactionalBit != 0 }

// AppendTime reports whether the broker's time replaces the records' own.
func (b Batch) AppendTime() bool { return b.attributes()&appendTimeBit != 0 }

// Control reports whether the batch is the marker that ends a transaction.
func (b Batch) Control() bool { return b.attributes()&controlBit != 0 }

func (b Batch) attributes() uint16    { return order.Uint16(b[attributesAt:]) }
func (b Batch) lastDelta() int32      { return int32(order.Uint32(b[lastDeltaAt:])) }
func (b Batch) firstTimestamp() int64 { return int64(order.Uint64(b[firstTimestampAt:])) }

// CheckHeader reports a header that no stored batch can have.
func (b Batch) CheckHeader() error {
	switch {
	case b[magicAt] != magic:
		return fmt.Errorf("the batch has format %d, not %d", b[magicAt], magic)
	case b.Size() < HeaderSize:
		return fmt.Errorf("the batch claims a size of %d bytes", b.Size())
	case b.lastDelta() < 0:
		return errors.New("the batch ends before it starts")
	}
	return nil
}

// Intact reports whether the whole batch matches its checksum.
func (b Batch) Intact() bool { return order.Uint32(b[crcAt:]) == b.checksum() }

func (b Batch) checksum() uint32 { return crc32.Checksum(b[attributesAt:], castagnoli) }

// seal brings the length and the checksum up to date.
func (b Batch) seal() Batch {
	order.PutUint32(b[lengthAt:], uint32(len(b)-leaderEpochAt))
	order.PutUint32(b[crcAt:], b.checksum())
	return b
}

// Place gives the batch its base offset and the only leader epoch, 0.
func (b Batch) Place(offset int64) {
	order.PutUint64(b, uint64(offset))
	order.PutUint32(b[leaderEpochAt:], 0)
}

// Placed reports whether the header has the format and the leader epoch of a batch
// that Place has been called on. It is quick, and rules out nearly all other bytes.
func (b Batch) Placed() bool { return b[magicAt] == magic && order.Uint32(b[leaderEpochAt:]) == 0 }

// SetTime sets the batch's latest timestamp. With appendTime, that becomes the
// timestamp of every record.
func (b Batch) SetTime(timestamp int64, appendTime bool) {
	attributes := b.attributes() &^ appendTimeBit
	if appendTime {
		attributes |= appendTimeBit
	}
	if attributes != b.attributes() || timestamp != b.MaxTimestamp() {
		order.PutUint16(b[attributesAt:], attributes)
		order.PutUint64(b[maxTimestampAt:], uint64(timestamp))
		b.seal()
	}
}
