package broker

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/group"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/broker/internal/txn"
	"github.com/kanon/kanon/internal/base/kafka/batch"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

func (c *conn) holder(transactionalID string, producerID int64, epoch int16) txn.Holder {
	return txn.Holder{Caller: c.caller(), TransactionalID: transactionalID, Producer: txn.Producer{ID: producerID, Epoch: epoch}}
}

// fenced turns PRODUCER_FENCED into the older INVALID_PRODUCER_EPOCH, unless the
// request's version knows the newer code.
func fenced(err error, known bool) error {
	if !known && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch
	}
	return err
}

func (c *conn) initProducerID(request *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse) {
	producer, err := txn.NoProducer, error(kerr.InvalidRequest)
	held := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	if request.TransactionalID == nil {
		producer, err = c.transactions.NewProducer()
	} else if held == txn.NoProducer || held.ID >= 0 && held.Epoch >= 0 {
		timeout := time.Duration(request.TransactionTimeoutMillis) * time.Millisecond
		producer, err = c.transactions.Init(c.caller(), *request.TransactionalID, timeout, held)
	}
	response.ProducerID, response.ProducerEpoch = producer.ID, producer.Epoch
	response.ErrorCode = fault.Code(fenced(err, request.Version >= 4))
}

func (c *conn) addPartitionsToTxn(request *kmsg.AddPartitionsToTxnRequest, response *kmsg.AddPartitionsToTxnResponse) {
	var (
		partitions []catalog.Partition
		err        error
	)
	for _, topic := range request.Topics {
		t, answer := c.topicFor(topic.Topic, Write), kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			p, refusal := t.identify(index)
			if refusal != nil {
				err = kerr.OperationNotAttempted
			}
			partitions = append(partitions, p)
			answer.Partitions = append(answer.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: fault.Code(refusal)})
		}
		response.Topics = append(response.Topics, answer)
	}
	if err == nil {
		err = c.transactions.Add(c.holder(request.TransactionalID, request.ProducerID, request.ProducerEpoch), partitions, nil)
	}
	for _, answer := range response.Topics {
		for i := range answer.Partitions {
			fillIn(&answer.Partitions[i].ErrorCode, fenced(err, request.Version >= 2))
		}
	}
}

// fillIn gives a partition the outcome of its whole request, unless it has its own.
func fillIn(code *int16, err error) {
	if *code == 0 {
		*code = fault.Code(err)
	}
}

func (c *conn) addOffsetsToTxn(request *kmsg.AddOffsetsToTxnRequest, response *kmsg.AddOffsetsToTxnResponse) {
	err := error(kerr.InvalidGroupID)
	if group.ValidName(request.Group) {
		err = c.transactions.Add(c.holder(request.TransactionalID, request.ProducerID, request.ProducerEpoch), nil, []string{request.Group})
	}
	response.ErrorCode = fault.Code(fenced(err, request.Version >= 2))
}

func (c *conn) txnOffsetCommit(request *kmsg.TxnOffsetCommitRequest, response *kmsg.TxnOffsetCommitResponse) {
	topics := make([]kmsg.OffsetCommitRequestTopic, len(request.Topics))
	for i, topic := range request.Topics {
		topics[i].Topic = topic.Topic
		for _, p := range topic.Partitions {
			topics[i].Partitions = append(topics[i].Partitions,
				kmsg.OffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata})
		}
	}
	stage := func(commits []group.Commit) error {
		who := group.Membership{Group: request.Group, MemberID: request.MemberID, InstanceID: request.InstanceID, Generation: request.Generation}
		return fenced(c.transactions.Stage(c.holder(request.TransactionalID, request.ProducerID, request.ProducerEpoch), who, commits), false)
	}
	for _, topic := range c.commitOffsets(topics, stage) {
		answer := kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition(p))
		}
		response.Topics = append(response.Topics, answer)
	}
}

func (c *conn) endTxn(request *kmsg.EndTxnRequest, response *kmsg.EndTxnResponse) {
	err := c.transactions.End(c.holder(request.TransactionalID, request.ProducerID, request.ProducerEpoch), request.Commit)
	response.ErrorCode = fault.Code(fenced(err, request.Version >= 2))
}

func (c *conn) appendInTransaction(transactionalID *string, t target, index int32, b batch.Batch, durable bool) (receipt partition.Receipt, err error) {
	if transactionalID == nil {
		return receipt, kerr.TransactionalIDAuthorizationFailed
	}
	h := c.holder(*transactionalID, b.ProducerID(), b.ProducerEpoch())
	err = c.transactions.Write(h, catalog.Partition{Topic: t.ID, Index: index}, func() (err error) {
		receipt, err = t.Log(index).Append(b, durable)
		return err
	})
	return receipt, fenced(err, false)
}
