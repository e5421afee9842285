package store

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/registry"
)

const sideTopic = "side"

// side is a node's side topic, with the records that it has applied.
type side struct {
	*Side
	mu      sync.Mutex
	applied []registry.Record
}

func (n *node) side() *side {
	s := new(side)
	s.Side = n.Side(SideConfig{Topic: sideTopic, UnusedKey: []byte("unused"), Apply: func(records []registry.Record) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.applied = append(s.applied, records...)
	}})
	return s
}

// put writes one record with a timestamp.
func (s *side) put(t *testing.T, text string, timestamp int64) error {
	record := records(text)
	record[0].Timestamp = timestamp
	return s.Write(t.Context(), func() ([]registry.Record, error) { return record, nil })
}

func (s *side) want(t *testing.T, want ...string) {
	t.Helper()
	check(t, s.CatchUp(t.Context()))
	s.mu.Lock()
	defer s.mu.Unlock()
	var got []string
	for _, record := range s.applied {
		got = append(got, fmt.Sprintf("%s=%s@%d", record.Key, record.Value, record.Timestamp))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("applied %q, want %q", got, want)
	}
}

func TestSideTopicIsMadeByTheFirstWriteAndKeepsTimestamps(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]Config{"alone": {}, "elected": steady("a")} {
		t.Run(name, func(t *testing.T) {
			k := startKafka(t)
			n := k.open(t, config)
			s := n.side()
			s.want(t)
			check(t, s.Write(t.Context(), func() ([]registry.Record, error) { return nil, nil }))
			topics, err := k.admin.ListTopics(t.Context())
			check(t, err)
			if topics.Has(sideTopic) {
				t.Fatal("the topic was made without a record to write")
			}
			check(t, s.Write(t.Context(), func() ([]registry.Record, error) {
				return []registry.Record{{Key: []byte("a"), Value: []byte("1"), Timestamp: 1_700_000_000_000}, {Key: []byte("b"), Timestamp: 5}}, nil
			}))
			s.want(t, "a=1@1700000000000", "b=@5")
			check(t, n.Close())
			k.open(t, config).side().want(t, "a=1@1700000000000", "b=@5")
		})
	}
}

func TestSideTopicFencesAndRepairsADeposedLeader(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	old := k.open(t, steady("a"))
	check(t, old.Lead(t.Context()))
	successor := k.open(t, steady("b"))
	successor.awaitLeader(t, "a")
	stale, fresh := old.side(), successor.side()
	fresh.want(t)
	check(t, stale.put(t, "key=good", 10))
	fresh.want(t, "key=good@10")
	if elsewhere := notLeader(fresh.put(t, "other=1", 20)); elsewhere == nil || elsewhere.URL != urlOf("a") {
		t.Fatalf("a follower's write gave %v", elsewhere)
	}

	caught, outcome := old.link.CutAt(func(key kmsg.Key, _ []byte) bool { return key == kmsg.EndTxn }), make(chan error)
	go func() { outcome <- stale.put(t, "key=stale", 30) }()
	<-caught
	k.depose(t, old)
	eventually(t, "the successor's write", func() bool { return fresh.put(t, "other=1", 40) == nil })
	old.link.Heal()
	if err := <-outcome; notLeader(err) == nil {
		t.Errorf("the late write gave %v", err)
	}
	// The committed value follows the aborted one again, with its own timestamp.
	stale.want(t, "key=good@10", "key=good@10", "other=1@40")

	client := k.client(t, kgo.ConsumeTopics(sideTopic))
	for seen := ""; seen != "other"; {
		client.PollFetches(t.Context()).EachRecord(func(record *kgo.Record) {
			seen = string(record.Key)
			if seen == string(noop.Key) {
				t.Error("the side topic holds a NOOP of the schemas topic")
			}
		})
	}
}

func TestUnusableSideTopicFailsOnlyItself(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	_, err := k.admin.CreateTopic(t.Context(), 1, 1, nil, sideTopic)
	check(t, err)
	n := k.open(t, steady("a"))
	s := n.side()
	wantError(t, s.put(t, "a=1", 1), "cleanup.policy=delete")
	n.write(t, "a=1")
	if problem := n.Status().Problem; problem != "" {
		t.Error(problem)
	}
	_, err = k.admin.DeleteTopic(t.Context(), sideTopic)
	check(t, err)
	check(t, s.put(t, "a=2", 2))
	s.want(t, "a=2@2")
}
