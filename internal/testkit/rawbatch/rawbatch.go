// Package rawbatch makes Kafka record batches for tests that send their own
// Produce requests.
package rawbatch

import (
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where the parts that a batch's length and checksum cover begin.
const (
	lengthFrom   = 12
	checksumFrom = 21
)

// Encode numbers the records and returns them as one batch without a producer.
// change, if not nil, may alter it before its length is set and its checksum is
// added to the CRC field.
func Encode(firstTimestamp int64, records []kmsg.Record, change func(*kmsg.RecordBatch)) []byte {
	batch := kmsg.RecordBatch{
		Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, FirstTimestamp: firstTimestamp,
		NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
	}
	for i, record := range records {
		record.OffsetDelta = int32(i)
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records, batch.MaxTimestamp = record.AppendTo(batch.Records), max(batch.MaxTimestamp, firstTimestamp+record.TimestampDelta64)
	}
	if change != nil {
		change(&batch)
	}
	encoded := batch.AppendTo(nil)
	batch.Length = int32(len(encoded) - lengthFrom)
	batch.CRC += int32(crc32.Checksum(encoded[checksumFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}
