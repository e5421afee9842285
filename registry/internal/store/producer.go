package store

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/registry"
)

// writer is how Kafka tells producers apart.
type writer struct {
	id    int64
	epoch int16
}

var anonymous = writer{-1, -1}

// producer writes one batch at a time. Its epoch changes only in begin, so
// once it is fenced it stays so.
type producer struct {
	topic   *topic
	timeout time.Duration
	bundled bool
	// transactionalID and coordinator are nil without fencing.
	transactionalID *string
	coordinator     *route

	writer   writer
	sequence int32
}

func newProducer(t *topic, config Config) *producer {
	p := &producer{topic: t, timeout: config.WriteTimeout, bundled: config.Election == nil, writer: anonymous}
	if id := config.transactionalID(); id != "" {
		p.transactionalID, p.coordinator = &id, coordinatorRoute(t.client, transactionCoordinator, id)
	}
	return p
}

func (p *producer) fenced() bool { return p.transactionalID != nil }

// begin starts a new epoch. With fencing, that aborts what any node has left
// open and refuses its further writes. Without, the epoch's first batch does
// so for this node's own requests that are still under way.
func (p *producer) begin(ctx context.Context) error {
	p.sequence = 0
	if !p.fenced() && p.writer != anonymous && p.writer.epoch < math.MaxInt16 {
		p.writer.epoch++
		return nil
	}
	to := p.topic.leader
	if p.fenced() {
		to = p.coordinator
	}
	return retry(ctx, func() error {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID, request.TransactionTimeoutMillis = p.transactionalID, millis(2*p.timeout)
		response, err := ask(ctx, to, request, func(r *kmsg.InitProducerIDResponse) int16 { return r.ErrorCode })
		if err == nil {
			p.writer = writer{response.ProducerID, response.ProducerEpoch}
		}
		return err
	})
}

// send writes records as one batch and returns the offset of the first. With
// fencing they count only once end has committed them.
func (p *producer) send(ctx context.Context, records []registry.Record) (offset int64, err error) {
	if p.fenced() {
		if err := retry(ctx, func() error { return p.openTransaction(ctx) }); err != nil {
			return 0, err
		}
	}
	batch := encodeBatch(records, p.writer, p.sequence, p.fenced())
	p.sequence = (p.sequence + int32(len(records))) & math.MaxInt32
	err = retry(ctx, func() (err error) {
		offset, err = p.topic.produce(ctx, batch, p.transactionalID, p.timeout)
		if p.bundled && errors.Is(err, kerr.KafkaStorageError) {
			return errDisk
		}
		return err
	})
	return offset, err
}

func (p *producer) openTransaction(ctx context.Context) error {
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = *p.transactionalID, p.writer.id, p.writer.epoch
	request.Topics = []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.topic.name, Partitions: []int32{0}}}
	_, err := ask(ctx, p.coordinator, request, func(response *kmsg.AddPartitionsToTxnResponse) int16 {
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return kerr.UnknownServerError.Code
		}
		return response.Topics[0].Partitions[0].ErrorCode
	})
	return err
}

// end commits or aborts the open transaction.
func (p *producer) end(ctx context.Context, commit bool) error {
	return retry(ctx, func() error {
		request := kmsg.NewPtrEndTxnRequest()
		request.TransactionalID, request.ProducerID, request.ProducerEpoch = *p.transactionalID, p.writer.id, p.writer.epoch
		request.Commit = commit
		_, err := ask(ctx, p.coordinator, request, func(r *kmsg.EndTxnResponse) int16 { return r.ErrorCode })
		return err
	})
}

// deposed reports whether err says that the producer's epoch is over.
func deposed(err error) bool {
	return isAny(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.InvalidProducerIDMapping)
}

func (t *topic) produce(ctx context.Context, batch []byte, transactionalID *string, timeout time.Duration) (offset int64, err error) {
	request := kmsg.NewPtrProduceRequest()
	request.TransactionID, request.Acks, request.TimeoutMillis = transactionalID, -1, millis(timeout)
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: t.name, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}}
	_, err = ask(ctx, t.leader, request, func(response *kmsg.ProduceResponse) int16 {
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return kerr.UnknownServerError.Code
		}
		offset = response.Topics[0].Partitions[0].BaseOffset
		return response.Topics[0].Partitions[0].ErrorCode
	})
	return offset, err
}

// Places in a record batch.
const (
	batchLengthEnd  = 12
	batchCRCAt      = 17
	batchHeaderSize = 61

	transactionalBatch = 1 << 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func sizeOf(records ...registry.Record) int {
	size := 0
	for _, record := range records {
		size += len(record.Key) + len(record.Value) + registry.RecordOverhead
	}
	return size
}

func encodeBatch(records []registry.Record, w writer, sequence int32, transactional bool) []byte {
	now := time.Now().UnixMilli()
	header := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: w.id, ProducerEpoch: w.epoch, FirstSequence: sequence,
		LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
	}
	if transactional {
		header.Attributes = transactionalBatch
	}
	batch := header.AppendTo(make([]byte, 0, batchHeaderSize+sizeOf(records...)))
	var body []byte
	for i, record := range records {
		// Encoded with a Length of 0, a record is that one byte and its body.
		body = (&kmsg.Record{OffsetDelta: int32(i), Key: record.Key, Value: record.Value}).AppendTo(body[:0])
		batch = append(kbin.AppendVarint(batch, int32(len(body)-1)), body[1:]...)
	}
	binary.BigEndian.PutUint32(batch[batchLengthEnd-4:], uint32(len(batch)-batchLengthEnd))
	binary.BigEndian.PutUint32(batch[batchCRCAt:], crc32.Checksum(batch[batchCRCAt+4:], castagnoli))
	return batch
}
