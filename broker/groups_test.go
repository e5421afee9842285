package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/journal"
)

// inGroup makes a client a member of the group "g".
func inGroup(topic string, more ...kgo.Opt) []kgo.Opt {
	return append(more, kgo.ConsumerGroup("g"), kgo.ConsumeTopics(topic), kgo.HeartbeatInterval(100*time.Millisecond), kgo.DisableAutoCommit())
}

func commitOffset(ctx context.Context, admin *kadm.Client, group, topic string, offset int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	return admin.CommitAllOffsets(ctx, group, offsets)
}

// committed returns a group's offset in a topic's first partition, or -1.
func (n *node) committed(group, topic string) int64 {
	n.t.Helper()
	offsets, err := n.admin(kgo.Dialer(n.Dial)).FetchOffsets(n.ctx, group)
	check(n.t, err)
	if offset, ok := offsets.Lookup(topic, 0); ok {
		return offset.At
	}
	return -1
}

func TestGroupResumesFromItsOffsetAfterACrash(t *testing.T) {
	n := startNode(t, Config{})
	n.createTopic("t", 1)
	n.produce(n.client(), "t", "a=1", "b=2", "c=3")
	first := n.client(inGroup("t")...)
	check(t, first.CommitRecords(n.ctx, n.poll(first, 2)...))
	first.Close()
	n.crash()
	equal(t, n.consume("t", 1, inGroup("t")...), "2:c=3")
}

// holdings tracks which member has which partition.
type holdings struct {
	mu     sync.Mutex
	holder map[int32]int
	clash  error
}

func (h *holdings) track(member int) []kgo.Opt {
	change := func(take bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			h.mu.Lock()
			defer h.mu.Unlock()
			for _, p := range partitions["t"] {
				if other, held := h.holder[p]; take && held {
					h.clash = fmt.Errorf("members %d and %d both hold partition %d", other, member, p)
				}
				if h.holder[p] = member; !take {
					delete(h.holder, p)
				}
			}
		}
	}
	return []kgo.Opt{kgo.OnPartitionsAssigned(change(true)), kgo.OnPartitionsRevoked(change(false))}
}

func (h *holdings) shares(want ...int) func() bool {
	return func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		got := make([]int, len(want))
		for _, member := range h.holder {
			got[member]++
		}
		return fmt.Sprint(got) == fmt.Sprint(want)
	}
}

func TestMembersSharePartitions(t *testing.T) {
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			t.Parallel()
			n, h := startNode(t, Config{}), &holdings{holder: map[int32]int{}}
			n.createTopic("t", 6)
			join := func(member int) *kgo.Client {
				return n.client(inGroup("t", append(h.track(member), kgo.Balancers(balancer))...)...)
			}
			leader := join(0)
			n.eventually("one holds all", h.shares(6, 0, 0))
			join(1)
			join(2)
			n.eventually("three share", h.shares(2, 2, 2))
			leader.Close()
			n.eventually("two share", h.shares(0, 3, 3))
			check(t, h.clash)

			groups, err := n.admin().DescribeGroups(n.ctx, "g", "unknown")
			check(t, err)
			g := groups["g"]
			equal(t, fmt.Sprint(g.State, " ", g.Protocol, " ", len(g.Members)), "Stable "+balancer.ProtocolName()+" 2")
			equal(t, groups["unknown"].State, "Dead")
		})
	}
}

func TestGroupAdministration(t *testing.T) {
	n := startNode(t, Config{})
	n.createTopic("t", 1)
	n.createTopic("other", 1)
	admin := n.admin()
	check(t, commitOffset(n.ctx, admin, "g", "other", 7))
	check(t, commitOffset(n.ctx, admin, "idle", "t", 9))
	n.produce(n.client(), "t", "a=1")
	member := n.client(inGroup("t")...)
	check(t, member.CommitRecords(n.ctx, n.poll(member, 1)...))

	failsWith(t, commitOffset(n.ctx, admin, "g", "t", 0), kerr.UnknownMemberID)
	_, err := admin.DeleteGroup(n.ctx, "g")
	failsWith(t, err, kerr.NonEmptyGroup)
	deleted, err := admin.DeleteOffsets(n.ctx, "g", kadm.TopicsSet{"t": {0: {}}, "other": {0: {}}})
	check(t, err)
	failsWith(t, deleted["t"][0], kerr.GroupSubscribedToTopic)
	equal(t, n.committed("g", "other"), -1)
	listed, err := admin.ListGroups(n.ctx, "Empty")
	check(t, err)
	equal(t, fmt.Sprint(listed.Groups()), "[idle]")

	member.Close()
	_, err = admin.DeleteGroup(n.ctx, "g")
	check(t, err)
	n.crash()
	equal(t, n.committed("g", "t"), -1)
	equal(t, n.committed("idle", "t"), 9)

	_, err = n.admin().DeleteTopic(n.ctx, "t")
	check(t, err)
	n.createTopic("t", 1)
	equal(t, n.committed("idle", "t"), -1)
}

func TestASmallCommitCannotMakeAHugeWrite(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	id := strings.Repeat("g", 1<<10)
	failsWith(t, m.commit(id+"g", "t", 1), kerr.InvalidGroupID)
	failsWith(t, m.stageOffset(m.begin("a=1"), id+"g", "t", 1), kerr.InvalidGroupID)

	repeats := make([]kmsg.OffsetCommitRequestTopicPartition, 1000)
	repeats[len(repeats)-1].Offset = 7
	m.do(&kmsg.OffsetCommitRequest{Group: id, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "t", Partitions: repeats}}})
	_, err := m.broker.journal.Append(slices.Repeat([]journal.Change{{Key: strings.Repeat("k", 1<<20)}}, 129)...)
	failsWith(t, err, kerr.MessageTooLarge)
	if size := m.broker.journal.Log.Size(); size > 10*int64(len(id)) {
		t.Fatalf("the journal has grown to %d bytes", size)
	}
	m.cutPower()
	offset, err := m.stableOffset(id, "t")
	check(t, err)
	equal(t, offset, 7)
}
