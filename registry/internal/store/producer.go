package store

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// producerEpoch is how Kafka tells producers, and the lives of one producer, apart.
type producerEpoch struct {
	id    int64
	epoch int16
}

// anonymous writes batches that Kafka neither deduplicates nor fences.
var anonymous = producerEpoch{-1, -1}

// producer writes one batch at a time. Its epoch changes only in begin, so
// once it is fenced it stays so.
type producer struct {
	topic   *topic
	timeout time.Duration
	bundled bool
	// transactionalID and coordinator are nil without fencing.
	transactionalID *string
	coordinator     *route

	current  producerEpoch
	sequence int32
}

func newProducer(t *topic, config Config) *producer {
	p := &producer{topic: t, timeout: config.WriteTimeout, bundled: config.bundled(), current: anonymous}
	if id := config.transactionalID(); id != "" {
		p.transactionalID, p.coordinator = &id, coordinatorRoute(t.client, transactionCoordinator, id)
	}
	return p
}

func (p *producer) transactional() bool { return p.transactionalID != nil }

// begin starts a new epoch. For a transactional producer, Kafka then aborts what
// any node has left open and refuses that node's further writes. For another, Kafka
// refuses this node's own delayed requests once it has seen a batch of the new epoch.
func (p *producer) begin(ctx context.Context) error {
	p.sequence = 0
	if !p.transactional() && p.current != anonymous && p.current.epoch < math.MaxInt16 {
		p.current.epoch++
		return nil
	}
	to := p.topic.leader
	if p.transactional() {
		to = p.coordinator
	}
	return retry(ctx, func() error {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID, request.TransactionTimeoutMillis = p.transactionalID, millis(2*p.timeout)
		response, err := ask(ctx, to, request, func(r *kmsg.InitProducerIDResponse) int16 { return r.ErrorCode })
		if err == nil {
			p.current = producerEpoch{response.ProducerID, response.ProducerEpoch}
		}
		return err
	})
}

// send writes a batch and returns the offset of its first record. In a
// transaction, the records count only once end has committed them.
func (p *producer) send(ctx context.Context, b batch) (offset int64, err error) {
	if p.transactional() {
		if err := retry(ctx, func() error { return p.openTransaction(ctx) }); err != nil {
			return 0, err
		}
	}
	encoded := b.encode(p.current, p.sequence, p.transactional())
	p.sequence = (p.sequence + b.NumRecords) & math.MaxInt32
	err = retry(ctx, func() (err error) {
		offset, err = p.topic.produce(ctx, encoded, p.transactionalID, p.timeout)
		if p.bundled && errors.Is(err, kerr.KafkaStorageError) {
			return errDisk
		}
		return err
	})
	return offset, err
}

func (p *producer) openTransaction(ctx context.Context) error {
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = *p.transactionalID, p.current.id, p.current.epoch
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
		request.TransactionalID, request.ProducerID, request.ProducerEpoch = *p.transactionalID, p.current.id, p.current.epoch
		request.Commit = commit
		_, err := ask(ctx, p.coordinator, request, func(r *kmsg.EndTxnResponse) int16 { return r.ErrorCode })
		return err
	})
}

// isFenced reports whether err says that the producer's epoch is over.
func isFenced(err error) bool {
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
