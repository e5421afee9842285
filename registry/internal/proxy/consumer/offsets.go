package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/client/topicscan"
)

const (
	// A commit that meets a rebalance is tried so often, with a pause between.
	commitAttempts = 5
	commitPause    = 200 * time.Millisecond
)

// Offset is a group's place in a partition: the offset of the next record to read.
type Offset struct {
	Partition
	Offset   int64  `json:"offset"`
	Metadata string `json:"metadata"`
	// topicID, if known, keeps the offset from being committed for a later topic of the name.
	topicID TopicID
}

// Target is where a seek leads: to an offset, or else to the first record at or after a time.
type Target struct {
	Offset int64
	Time   time.Time
}

// The targets at the ends of a partition. StableEnd is where its first open transaction starts, or else End.
var (
	End       = Target{Offset: -1}
	Beginning = Target{Offset: -2}
	StableEnd = Target{Offset: -3}
)

// Locate turns targets into offsets. A time after the last record gives the end.
func Locate(ctx context.Context, admin *kadm.Client, targets map[Partition]Target) (map[Partition]int64, error) {
	offsets := map[Partition]int64{}
	sought := map[Target][]Partition{}
	for p, target := range targets {
		if target.Offset >= 0 && target.Time.IsZero() {
			offsets[p] = target.Offset
		} else {
			sought[target] = append(sought[target], p)
		}
	}
	for target, partitions := range sought {
		listed, err := list(ctx, admin, target, topicsOf(partitions))
		if err != nil {
			return nil, err
		}
		for _, p := range partitions {
			found, ok := listed.Lookup(p.Topic, p.Index)
			if !ok {
				found.Err = kerr.UnknownTopicOrPartition
			}
			if found.Err != nil {
				return nil, fmt.Errorf("%v: %w", p, found.Err)
			}
			offsets[p] = found.Offset
		}
	}
	return offsets, nil
}

func list(ctx context.Context, admin *kadm.Client, target Target, topics []string) (kadm.ListedOffsets, error) {
	ctx = topicscan.Uncached(ctx)
	switch target {
	case StableEnd:
		return admin.ListCommittedOffsets(ctx, topics...)
	case Beginning:
		return admin.ListStartOffsets(ctx, topics...)
	case End:
		return admin.ListEndOffsets(ctx, topics...)
	}
	return admin.ListOffsetsAfterMilli(ctx, max(0, target.Time.UnixMilli()), topics...)
}

func topicsOf(partitions []Partition) []string {
	topics := make([]string, len(partitions))
	for i, p := range partitions {
		topics[i] = p.Topic
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// Seek moves positions. The partitions must be the consumer's own.
func (c *Consumer) Seek(ctx context.Context, targets map[Partition]Target) error {
	return c.inTurn(ctx, func(ctx context.Context) error {
		topics, err := describeTopics(ctx, c.client, topicsOf(slices.Collect(maps.Keys(targets)))...)
		if err != nil {
			return err
		}
		offsets, err := Locate(ctx, c.admin(), targets)
		if err != nil {
			return err
		}
		if err := c.awaitStable(ctx); err != nil {
			return err
		}
		c.change(func() {
			for p := range offsets {
				if c.positions[p] == nil {
					err = StateError(fmt.Sprintf("%v is not assigned to it", p))
					return
				}
			}
			for p, offset := range offsets {
				at := c.positions[p]
				at.next, at.topicID, at.used = offset, topics[p.Topic].id, true
			}
		})
		return err
	})
}

// locate gives each new partition its first position: the group's commit, or else what Reset says.
func (c *Consumer) locate(ctx context.Context) error {
	c.mu.Lock()
	unlocated := maps.Clone(c.positions)
	maps.DeleteFunc(unlocated, func(_ Partition, at *position) bool { return at.next != unknown })
	c.mu.Unlock()
	if len(unlocated) == 0 {
		return nil
	}

	partitions := slices.Collect(maps.Keys(unlocated))
	topics, err := describeTopics(ctx, c.client, topicsOf(partitions)...)
	if err != nil {
		return err
	}
	commits, err := c.committed(ctx, partitions)
	if err != nil {
		return err
	}
	targets := map[Partition]Target{}
	for _, commit := range commits {
		targets[commit.Partition] = Target{Offset: commit.Offset}
	}
	for p := range unlocated {
		_, committed := targets[p]
		newer := c.source != byHand && c.subscription.predates(p, topics[p.Topic].id)
		switch {
		case committed:
		case c.config.Reset == None:
			return StateError(fmt.Sprintf("the group has no offset for %v, and auto.offset.reset is none; seek first", p))
		case c.config.Reset == Earliest || newer:
			targets[p] = Beginning
		default:
			targets[p] = End
		}
	}
	offsets, err := Locate(ctx, c.admin(), targets)
	if err != nil {
		return err
	}
	c.change(func() {
		for p, offset := range offsets {
			at := unlocated[p]
			at.next, at.topicID, at.fromLatest = offset, topics[p.Topic].id, targets[p] == End
		}
	})
	return nil
}

// startOver moves to the start of a topic that has replaced another. The positions
// are new ones, so that a delivery under way cannot move them.
func (c *Consumer) startOver(replaced *ReplacedError) {
	c.change(func() {
		for p, at := range c.positions {
			if p.Topic == replaced.topic && replaced.newID.Replaces(at.topicID) {
				c.positions[p] = &position{committed: unknown, topicID: replaced.newID}
			}
		}
	})
}

// locateEarly fixes where "latest" is when partitions are taken, and not only at
// the first read. What a seek or a new topic can still mend is left to that read.
func (c *Consumer) locateEarly(ctx context.Context) error {
	err := c.locate(ctx)
	if _, needsSeek := errors.AsType[StateError](err); needsSeek || errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	return err
}

// Committed returns the group's offsets for those of the partitions that have one.
func (c *Consumer) Committed(ctx context.Context, partitions []Partition) (offsets []Offset, err error) {
	err = c.inTurn(ctx, func(ctx context.Context) error {
		offsets, err = c.committed(ctx, partitions)
		return err
	})
	return offsets, err
}

func (c *Consumer) committed(ctx context.Context, partitions []Partition) ([]Offset, error) {
	all, err := c.admin().FetchOffsets(ctx, c.config.Group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	offsets := []Offset{}
	for _, p := range partitions {
		commit, ok := all.Lookup(p.Topic, p.Index)
		if commit.Err != nil {
			return nil, fmt.Errorf("%v: %w", p, commit.Err)
		}
		if ok && commit.At >= 0 {
			offsets = append(offsets, Offset{Partition: p, Offset: commit.At, Metadata: strings.TrimPrefix(commit.Metadata, c.config.Mark)})
		}
	}
	return offsets, nil
}

// Commit stores offsets that the client has chosen.
func (c *Consumer) Commit(ctx context.Context, offsets []Offset) error {
	return c.inTurn(ctx, func(ctx context.Context) error {
		return c.betweenRebalances(ctx, func() error { return c.commit(ctx, c.client, offsets) })
	})
}

// CommitDelivered stores the positions.
func (c *Consumer) CommitDelivered(ctx context.Context) error {
	return c.inTurn(ctx, c.commitDelivered)
}

func (c *Consumer) autoCommit(ctx context.Context) error {
	if !c.config.AutoCommit {
		return nil
	}
	return c.commitDelivered(ctx)
}

func (c *Consumer) commitDelivered(ctx context.Context) error {
	c.lastCommit = time.Now()
	return c.betweenRebalances(ctx, func() error {
		c.mu.Lock()
		positions := c.positions
		c.mu.Unlock()
		return c.commitPositions(ctx, c.client, positions)
	})
}

// betweenRebalances makes a commit while the group is stable, and again if a rebalance gets in its way.
func (c *Consumer) betweenRebalances(ctx context.Context, commit func() error) error {
	for attempt := 1; ; attempt++ {
		if err := c.awaitStable(ctx); err != nil {
			return err
		}
		err := commit()
		if !outOfStep(err) {
			return err
		}
		if len(c.subscription.topics) == 0 {
			return StateError("its group has members, and only they can commit for it")
		}
		if attempt == commitAttempts {
			return err
		}
		time.Sleep(commitPause)
	}
}

// commitPositions commits those of the positions that have moved.
func (c *Consumer) commitPositions(ctx context.Context, client *kgo.Client, positions map[Partition]*position) error {
	var offsets []Offset
	c.mu.Lock()
	for p, at := range positions {
		if at.used && at.next != at.committed {
			offsets = append(offsets, Offset{Partition: p, Offset: at.next, topicID: at.topicID})
		}
	}
	c.mu.Unlock()
	err := c.commit(ctx, client, offsets)
	// A deleted topic has nothing to keep a place in, and the other offsets have been stored.
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID) {
		return nil
	}
	return err
}

// commit sends one request, as a member of the group if the client is one.
func (c *Consumer) commit(ctx context.Context, client *kgo.Client, offsets []Offset) error {
	if len(offsets) == 0 {
		return nil
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = c.config.Group
	request.MemberID, request.Generation = client.GroupMetadata()
	// Newer brokers know a commit's topics only by their IDs.
	var partitions []Partition
	for _, offset := range offsets {
		partitions = append(partitions, offset.Partition)
	}
	topics, err := describeTopics(ctx, client, topicsOf(partitions)...)
	if err != nil {
		return err
	}
	offsets = slices.DeleteFunc(slices.Clone(offsets), func(o Offset) bool { return topics[o.Topic].id.Replaces(o.topicID) })
	if len(offsets) == 0 {
		return nil
	}
	byTopic := map[string][]kmsg.OffsetCommitRequestTopicPartition{}
	for _, offset := range offsets {
		byTopic[offset.Topic] = append(byTopic[offset.Topic], kmsg.OffsetCommitRequestTopicPartition{
			Partition: offset.Index, Offset: offset.Offset, LeaderEpoch: -1, Metadata: new(c.config.Mark + offset.Metadata),
		})
	}
	names := map[TopicID]string{}
	for topic, partitions := range byTopic {
		names[topics[topic].id] = topic
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, TopicID: topics[topic].id, Partitions: partitions})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return fmt.Errorf("committing %v: %w", Partition{cmp.Or(topic.Topic, names[topic.TopicID]), partition.Partition}, err)
			}
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, offset := range offsets {
		for _, positions := range []map[Partition]*position{c.positions, c.member.revoked} {
			if at := positions[offset.Partition]; at != nil {
				at.committed = offset.Offset
			}
		}
	}
	return nil
}
