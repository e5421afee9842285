package console

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// pinEnds commits the end of each partition that a group starts on at "latest".
// Without that, a run that saw no record there would leave no offset, and the
// next run would skip what was produced in between.
func (r *consumption) pinEnds(ctx context.Context, client *kgo.Client, fetched *kmsg.OffsetFetchResponse) error {
	fresh := kadm.TopicsSet{}
	for _, topic := range fetched.Topics {
		for _, partition := range topic.Partitions {
			if partition.Offset < 0 && partition.ErrorCode == 0 {
				fresh.Add(topic.Topic, partition.Partition)
			}
		}
	}
	if len(fresh) == 0 || r.start != kgo.NewOffset().AtEnd() {
		return nil
	}
	ends, err := kadm.NewClient(client).ListCommittedOffsets(ctx, slices.Collect(maps.Keys(fresh))...)
	if err != nil {
		return err
	}
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for topic, partitions := range fresh {
		offsets[topic] = map[int32]kgo.EpochOffset{}
		for partition := range partitions {
			if end, ok := ends.Lookup(topic, partition); ok && end.Err == nil {
				offsets[topic][partition] = kgo.EpochOffset{Epoch: -1, Offset: end.Offset}
			}
		}
	}
	client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, _ *kmsg.OffsetCommitResponse, failure error) {
		err = failure
	})
	return err
}
