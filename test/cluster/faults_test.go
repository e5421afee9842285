//go:build unix

package cluster

import (
	"bytes"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/testkit/faultproxy"
	"github.com/kanon/kanon/test/internal/kafkatest"
)

// A fault breaks something, lets the registry work round it, and mends it.
type fault struct {
	name   string
	inject func(t testing.TB, r *registry, leader *node, random *rand.Rand)
}

var nodeFaults = []fault{
	{"kill the leader", func(t testing.TB, r *registry, leader *node, _ *rand.Rand) {
		leader.Kill()
		r.successor(t, leader)
		leader.start(t)
	}},
	{"kill the leader and restart it at once", func(t testing.TB, _ *registry, leader *node, _ *rand.Rand) {
		leader.Kill()
		leader.start(t)
	}},
	{"stop the leader", func(t testing.TB, _ *registry, leader *node, _ *rand.Rand) {
		if status := leader.Stop(t); status != 0 {
			t.Errorf("the leader ended with status %d", status)
		}
		leader.start(t)
	}},
	{"pause the leader", func(t testing.TB, r *registry, leader *node, _ *rand.Rand) {
		signal(t, leader, syscall.SIGSTOP)
		r.successor(t, leader)
		signal(t, leader, syscall.SIGCONT)
	}},
	{"reset the leader's connections", func(t testing.TB, r *registry, leader *node, _ *rand.Rand) {
		leader.link.Set(faultproxy.Always(faultproxy.Reset))
		r.successor(t, leader)
		leader.link.Heal()
	}},
	{"cut the leader off and deliver its records late", cutAt(carriesSchema)},
	{"cut the leader off and deliver its commit late", cutAt(func(key kmsg.Key, _ []byte) bool { return key == kmsg.EndTxn })},
	{"lose some replies to the leader", func(_ testing.TB, _ *registry, leader *node, random *rand.Rand) {
		left, done := 10, make(chan struct{})
		leader.link.Set(func(key kmsg.Key, _ []byte) faultproxy.Action {
			if left == 0 || key != kmsg.Produce && key != kmsg.EndTxn || random.IntN(3) > 0 {
				return faultproxy.Pass
			}
			if left--; left == 0 {
				close(done)
			}
			return faultproxy.LoseReply
		})
		awaitBriefly(done)
		leader.link.Heal()
	}},
	{"cut a follower off", func(t testing.TB, r *registry, leader *node, _ *rand.Rand) {
		follower := r.other(leader)
		follower.link.Set(faultproxy.Always(faultproxy.Hold))
		eventually(t, "the follower to leave the group", func() bool {
			leader, members := r.elected()
			return leader != nil && members < len(r.nodes)
		})
		follower.link.Heal()
	}},
}

var brokerFaults = []fault{
	{"kill the topic's broker", func(t testing.TB, r *registry, leader *node, _ *rand.Rand) {
		broker := r.topicLeader(t)
		broker.Kill()
		eventually(t, "a write without the broker", leader.takesWrites)
		broker.Start(t)
		r.awaitReplicas(t)
	}},
	{"restart a broker", func(t testing.TB, r *registry, _ *node, random *rand.Rand) {
		broker := r.Brokers[random.IntN(len(r.Brokers))]
		broker.Stop(t)
		broker.Start(t)
		r.awaitReplicas(t)
	}},
}

func carriesSchema(key kmsg.Key, request []byte) bool {
	return key == kmsg.Produce && bytes.Contains(request, []byte(`"keytype":"SCHEMA"`))
}

func cutAt(matches func(kmsg.Key, []byte) bool) func(testing.TB, *registry, *node, *rand.Rand) {
	return func(t testing.TB, r *registry, leader *node, _ *rand.Rand) {
		awaitBriefly(leader.link.CutAt(matches))
		leader.link.Set(faultproxy.Always(faultproxy.Hold))
		r.successor(t, leader)
		leader.link.Heal()
	}
}

// awaitBriefly gives up because a busy machine can depose a leader unasked.
func awaitBriefly(event <-chan struct{}) {
	select {
	case <-event:
	case <-time.After(5 * time.Second):
	}
}

func signal(t testing.TB, n *node, signal syscall.Signal) {
	t.Helper()
	if err := n.Cmd.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

func (r *registry) topicLeader(t testing.TB) (broker *kafkatest.Broker) {
	t.Helper()
	eventually(t, "the topic's leader", func() bool {
		topics, err := r.admin.ListTopics(t.Context(), r.name)
		if id := topics[r.name].Partitions[0].Leader; err == nil && id > 0 {
			broker = r.Brokers[id-1]
		}
		return broker != nil
	})
	return broker
}

// awaitReplicas keeps the next fault from taking a second broker's copy away.
func (r *registry) awaitReplicas(t testing.TB) {
	t.Helper()
	eventually(t, "all replicas to be in sync", func() bool {
		topics, err := r.admin.ListTopicsWithInternal(t.Context())
		inSync := err == nil
		topics.EachPartition(func(p kadm.PartitionDetail) { inSync = inSync && len(p.ISR) == len(p.Replicas) })
		return inSync
	})
}
