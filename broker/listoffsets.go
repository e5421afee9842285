package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

// The timestamps of ListOffsets that are not times.
const (
	queryEnd     = -1
	queryStart   = -2
	queryLargest = -3
)

func (c *conn) listOffsets(request *kmsg.ListOffsetsRequest, response *kmsg.ListOffsetsResponse) {
	searched := map[*partition.Log]bool{}
	for _, topic := range request.Topics {
		t, answer := c.visibleTopic(topic.Topic), kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			result := kmsg.NewListOffsetsResponseTopicPartition()
			found := partition.NoRecord
			log, err := t.partition(p.Partition, p.CurrentLeaderEpoch)
			if searched[log] {
				err = kerr.InvalidRequest
			} else if err == nil {
				searched[log] = true
				found, err = findOffset(log, p.Timestamp, request.IsolationLevel == readCommitted)
			}
			result.Partition, result.ErrorCode = p.Partition, fault.Code(err)
			if err == nil && found != partition.NoRecord {
				result.Offset, result.Timestamp, result.LeaderEpoch = found.Offset, found.Timestamp, 0
			}
			answer.Partitions = append(answer.Partitions, result)
		}
		response.Topics = append(response.Topics, answer)
	}
}

func findOffset(log *partition.Log, query int64, committedOnly bool) (partition.Stamp, error) {
	switch {
	case query == queryEnd:
		return partition.Stamp{Offset: log.Bounds().Limit(committedOnly), Timestamp: -1}, nil
	case query == queryStart:
		return partition.Stamp{Offset: log.Bounds().Start, Timestamp: -1}, nil
	case query == queryLargest:
		return log.FindLatest(committedOnly)
	case query < 0:
		return partition.NoRecord, kerr.UnsupportedVersion
	}
	return log.FindTime(query, committedOnly)
}

func (c *conn) offsetForLeaderEpoch(request *kmsg.OffsetForLeaderEpochRequest, response *kmsg.OffsetForLeaderEpochResponse) {
	for _, topic := range request.Topics {
		t, answer := c.visibleTopic(topic.Topic), kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			result := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			log, err := t.partition(p.Partition, p.CurrentLeaderEpoch)
			result.Partition, result.ErrorCode = p.Partition, fault.Code(err)
			if err == nil && p.LeaderEpoch == 0 {
				result.LeaderEpoch, result.EndOffset = 0, log.Bounds().End
			}
			answer.Partitions = append(answer.Partitions, result)
		}
		response.Topics = append(response.Topics, answer)
	}
}
