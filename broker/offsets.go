package broker

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/group"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

func (c *conn) offsetCommit(request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse) {
	who := group.Membership{Group: request.Group, MemberID: request.MemberID, InstanceID: request.InstanceID, Generation: request.Generation}
	response.Topics = c.commitOffsets(request.Topics, func(commits []group.Commit) error { return c.groups.Commit(c.caller(), who, commits) })
}

// commitOffsets hands the offsets that it does not refuse to store, all at once.
func (c *conn) commitOffsets(topics []kmsg.OffsetCommitRequestTopic, store func([]group.Commit) error) (answers []kmsg.OffsetCommitResponseTopic) {
	var commits []group.Commit
	for _, topic := range topics {
		t, answer := c.topicFor(topic.Topic, Read), kmsg.OffsetCommitResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			offset := group.Offset{Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: text(p.Metadata), Time: c.env.Now().UnixMilli()}
			identified, err := t.identify(p.Partition)
			if err == nil && len(offset.Metadata) > c.settings.MaxOffsetMetadata {
				err = kerr.OffsetMetadataTooLarge
			} else if err == nil {
				commits = append(commits, group.Commit{Partition: identified, Offset: offset})
			}
			answer.Partitions = append(answer.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: fault.Code(err)})
		}
		answers = append(answers, answer)
	}
	if len(commits) == 0 {
		return answers
	}
	err := store(commits)
	for _, answer := range answers {
		for i := range answer.Partitions {
			fillIn(&answer.Partitions[i].ErrorCode, err)
		}
	}
	return answers
}

func (c *conn) offsetFetch(request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse) {
	if request.Version >= 8 {
		for _, wanted := range distinct(request.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }) {
			response.Groups = append(response.Groups, c.fetchOffsets(wanted, request.RequireStable))
		}
		return
	}
	wanted := kmsg.OffsetFetchRequestGroup{Group: request.Group}
	if request.Topics != nil {
		wanted.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, topic := range request.Topics {
		wanted.Topics = append(wanted.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	found := c.fetchOffsets(wanted, request.RequireStable)
	response.ErrorCode = found.ErrorCode
	for _, topic := range found.Topics {
		answer := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		response.Topics = append(response.Topics, answer)
	}
}

func (c *conn) fetchOffsets(wanted kmsg.OffsetFetchRequestGroup, stableOnly bool) kmsg.OffsetFetchResponseGroup {
	committed, unstable, groupErr := c.groups.Offsets(wanted.Group)
	if !c.unrestricted() && !c.sees(c.groups.Describe(wanted.Group)) {
		committed, groupErr = nil, kerr.GroupAuthorizationFailed
	}
	if wanted.Topics == nil {
		wanted.Topics = c.byTopic(committed)
	}
	found := kmsg.OffsetFetchResponseGroup{Group: wanted.Group, ErrorCode: fault.Code(groupErr)}
	answered := map[catalog.Partition]bool{}
	for _, topic := range wanted.Topics {
		t, answer := c.visibleTopic(topic.Topic), kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			p, err := t.identify(index)
			if err == nil && answered[p] {
				continue
			}
			answered[p] = true
			if errors.Is(err, kerr.UnknownTopicOrPartition) {
				err = nil // It has no offset.
			} else if stableOnly && unstable[p] {
				err = kerr.UnstableOffsetCommit
			}
			offset, ok := committed[p]
			err = cmp.Or(groupErr, err)
			if err != nil || !ok {
				offset = group.Offset{Offset: -1, LeaderEpoch: -1}
			}
			answer.Partitions = append(answer.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: index, Offset: offset.Offset, LeaderEpoch: offset.LeaderEpoch, Metadata: &offset.Metadata, ErrorCode: fault.Code(err),
			})
		}
		found.Topics = append(found.Topics, answer)
	}
	return found
}

// byTopic lists the visible partitions that have offsets.
func (c *conn) byTopic(committed map[catalog.Partition]group.Offset) (topics []kmsg.OffsetFetchRequestGroupTopic) {
	indexes := map[string][]int32{}
	for p := range committed {
		if t := c.topics.ByID(p.Topic); t != nil {
			indexes[t.Name] = append(indexes[t.Name], p.Index)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		slices.Sort(indexes[name])
		if c.visible(name) {
			topics = append(topics, kmsg.OffsetFetchRequestGroupTopic{Topic: name, Partitions: indexes[name]})
		}
	}
	return topics
}

func (c *conn) offsetDelete(request *kmsg.OffsetDeleteRequest, response *kmsg.OffsetDeleteResponse) {
	var (
		targets    []target
		partitions []catalog.Partition
	)
	for _, topic := range request.Topics {
		t := c.topicFor(topic.Topic, Read)
		targets = append(targets, t)
		for _, p := range topic.Partitions {
			if identified, err := t.identify(p.Partition); err == nil {
				partitions = append(partitions, identified)
			}
		}
	}
	subscribed, err := c.groups.DeleteOffsets(c.caller(), request.Group, partitions)
	response.ErrorCode = fault.Code(err)
	if err != nil {
		return
	}
	for i, topic := range request.Topics {
		answer := kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			identified, err := targets[i].identify(p.Partition)
			if subscribed[identified.Topic] {
				err = kerr.GroupSubscribedToTopic
			}
			answer.Partitions = append(answer.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: fault.Code(err)})
		}
		response.Topics = append(response.Topics, answer)
	}
}
