package broker

import (
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/internal/base/kafka/batch"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

const (
	acksNone   = 0
	acksLeader = 1
	acksAll    = -1
)

type produceResult = kmsg.ProduceResponseTopicPartition

// unsynced is a stored batch whose result stands only once it is durable.
type unsynced struct {
	log    *partition.Log
	next   int64
	result *produceResult
}

// produce appends each batch now, and answers once those that must be durable are.
func (c *conn) produce(h header, request *kmsg.ProduceRequest) error {
	var (
		response = &kmsg.ProduceResponse{Version: h.version, Topics: make([]kmsg.ProduceResponseTopic, len(request.Topics))}
		waiting  []unsynced
		failure  error
	)
	for i, topic := range request.Topics {
		results := make([]produceResult, len(topic.Partitions))
		response.Topics[i] = kmsg.ProduceResponseTopic{Topic: topic.Topic, Partitions: results}
		t := c.topicFor(topic.Topic, Write)
		durable := t.err == nil && (t.Settings.FlushEveryBatch || request.Acks == acksAll && c.settings.FsyncBeforeAck)
		for j, part := range topic.Partitions {
			result := &results[j]
			result.Default()
			result.Partition = part.Partition
			receipt, err := c.store(request, t, part, durable)
			if err != nil {
				failure = err
				failProduce(result, err)
				continue
			}
			result.BaseOffset, result.LogStartOffset = receipt.Offset, t.Log(part.Partition).Bounds().Start
			if t.Settings.AppendTime {
				result.LogAppendTime = receipt.MaxTimestamp
			}
			if durable {
				waiting = append(waiting, unsynced{t.Log(part.Partition), receipt.Next, result})
			}
		}
	}
	finish := func() error {
		c.syncAll(waiting)
		if request.Acks == acksNone {
			return nil
		}
		return c.reply(h, response)
	}
	// An answer that needs no fsync must still wait behind those that do.
	if len(waiting) > 0 || c.pipeline != nil {
		c.later(finish)
	} else {
		err := finish()
		if err != nil {
			return err
		}
	}
	if request.Acks == acksNone && failure != nil {
		return fmt.Errorf("a produce request with acks=0 failed: %w", failure) // Closing is the only signal.
	}
	return nil
}

func failProduce(result *produceResult, err error) {
	result.BaseOffset, result.ErrorCode, result.ErrorMessage = -1, fault.Code(err), fault.Message(err)
	if refused, ok := errors.AsType[*refusedRecords](err); ok {
		result.ErrorRecords = refused.records
	}
}

// syncAll syncs the logs side by side, which lets the file system share the work.
func (c *conn) syncAll(waiting []unsynced) {
	const mostAtOnce = 16
	syncEvery := func(first int) {
		for i := first; i < len(waiting); i += mostAtOnce {
			err := c.env.Guard(func() error { return waiting[i].log.Sync(waiting[i].next) })
			if err != nil {
				failProduce(waiting[i].result, err)
			}
		}
	}
	var others sync.WaitGroup
	for first := 1; first < min(len(waiting), mostAtOnce); first++ {
		others.Go(func() { syncEvery(first) })
	}
	syncEvery(0)
	others.Wait()
}

// store checks one partition's batch and appends it.
func (c *conn) store(request *kmsg.ProduceRequest, t target, part kmsg.ProduceRequestTopicPartition, durable bool) (partition.Receipt, error) {
	log, err := t.partition(part.Partition, 0)
	if err != nil {
		return partition.Receipt{}, err
	}
	b, err := parseProduced(request, t, part.Records)
	if err != nil {
		return partition.Receipt{}, err
	}
	err = c.checkRecords(t.Topic, b, request.Acks != acksNone)
	if err != nil {
		if errors.Is(err, kerr.NotEnoughReplicas) {
			log.Expect(b)
		}
		return partition.Receipt{}, err
	}
	if b.Transactional() {
		return c.appendInTransaction(request.TransactionID, t, part.Partition, b, durable)
	}
	return log.Append(b, durable)
}

func parseProduced(request *kmsg.ProduceRequest, t target, data []byte) (batch.Batch, error) {
	switch {
	case request.Version < 3:
		return nil, kerr.UnsupportedVersion
	case request.Acks != acksAll && request.Acks != acksLeader && request.Acks != acksNone:
		return nil, kerr.InvalidRequiredAcks
	case int64(len(data)) > t.Settings.MaxBatchBytes:
		return nil, fault.New(kerr.MessageTooLarge, "the batch has %d bytes, over the topic's max.message.bytes (%d)", len(data), t.Settings.MaxBatchBytes)
	}
	b, err := batch.Parse(data)
	if err == nil && b.Codec() == batch.Zstd && request.Version < 7 {
		return nil, kerr.UnsupportedCompressionType
	}
	return b, err
}
