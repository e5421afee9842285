package store

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/testkit/faultproxy"
	"github.com/kanon/kanon/registry"
)

// sleepy is a node that hears of an election only through a NOOP.
func sleepy(name string) Config {
	config := steady(name)
	config.Election.HeartbeatInterval = 3 * patience / 2
	return config
}

func TestHandover(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	b := k.open(t, sleepy("b"))
	b.write(t, "first=1")
	a := k.open(t, sleepy("a"))
	if elsewhere := notLeader(a.Lead(t.Context())); elsewhere == nil || elsewhere.URL != urlOf("b") {
		t.Fatalf("a newcomer with a smaller URL names %+v as the leader", elsewhere)
	}
	if err := a.Append(t.Context(), a.offset(), records("follower=1")); notLeader(err) == nil {
		t.Fatalf("a follower's append gave %v", err)
	}

	check(t, b.Resign(t.Context()))
	if elsewhere := notLeader(b.Lead(t.Context())); elsewhere == nil || elsewhere.URL != urlOf("a") {
		t.Fatalf("after resigning, the leader names %+v", elsewhere)
	}
	a.write(t, "second=1")
	b.want(t, "first=1", "second=1")

	check(t, a.Resign(t.Context()))
	if err := a.Lead(t.Context()); !errors.Is(err, registry.ErrNoLeader) {
		t.Errorf("with no eligible node, Lead gave %v", err)
	}
}

// crash ends a node without a word to the group.
func (n *node) crash() {
	n.link.Set(faultproxy.Always(faultproxy.Reset))
	n.Close()
}

func TestRestartTakesItsOwnPlace(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	first := k.open(t, steady("a"))
	first.write(t, "a=1")
	first.crash()
	second := k.open(t, steady("a"))
	second.write(t, "a=2")
	second.want(t, "a=1", "a=2")

	b := k.open(t, steady("b"))
	b.awaitLeader(t, "a")
	second.crash()
	ineligible := steady("a")
	ineligible.Election.Eligible = false
	k.open(t, ineligible).awaitLeader(t, "b")
	b.write(t, "a=3")
}

// depose has the group forget a node, as if its session had expired.
func (k *kafka) depose(t *testing.T, n *node) {
	t.Helper()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.Members = DefaultGroup, []kmsg.LeaveGroupRequestMember{{InstanceID: &n.member.instanceID}}
	response, err := request.RequestWith(t.Context(), k.client(t))
	check(t, err)
	check(t, kerr.ErrorForCode(response.Members[0].ErrorCode))
}

func TestDeposedLeader(t *testing.T) {
	t.Parallel()
	at := func(step kmsg.Key) func(kmsg.Key, []byte) bool {
		return func(key kmsg.Key, _ []byte) bool { return key == step }
	}
	for name, c := range map[string]struct {
		cut      func(kmsg.Key, []byte) bool
		unfenced bool
		want     []string
	}{
		"before its transaction": {cut: at(kmsg.AddPartitionsToTxn), want: []string{"key=good"}},
		"before its records":     {cut: carrying("stale"), want: []string{"key=good"}},
		// The tombstone repairs the aborted record.
		"before its commit": {cut: at(kmsg.EndTxn), want: []string{"key", "key=good"}},
		"without fencing":   {cut: carrying("stale"), unfenced: true, want: []string{"key=good", "key=stale"}},
	} {
		t.Run(name, func(t *testing.T) {
			k := startKafka(t)
			open := func(name string) *node {
				config := steady(name)
				config.Election.Unfenced = c.unfenced
				return k.open(t, config)
			}
			old := open("a")
			check(t, old.Lead(t.Context()))
			successor := open("b")
			successor.awaitLeader(t, "a")
			check(t, old.Lead(t.Context()))

			caught, outcome := old.link.CutAt(c.cut), make(chan error)
			go func() { outcome <- old.Append(t.Context(), old.offset(), records("key=stale")) }()
			<-caught
			k.depose(t, old)
			successor.write(t, "key=good")
			old.link.Heal()
			if err := <-outcome; err == nil || (notLeader(err) == nil) != c.unfenced {
				t.Errorf("the late append gave %v", err)
			}
			old.awaitLeader(t, "b")
			old.want(t, c.want...)
			successor.want(t, c.want...)
		})
	}
}

func TestOvertakenDecisionIsNotCommitted(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	n, other := k.open(t, steady("a")), k.client(t)
	overtake := func(foreign string) error {
		check(t, n.Lead(t.Context()))
		caught, outcome := n.link.CutAt(carrying("mine")), make(chan error)
		go func() { outcome <- n.Append(t.Context(), n.offset(), records("key=mine")) }()
		<-caught
		produce(t, other, foreign)
		n.link.Heal()
		return <-outcome
	}
	const oldNoop = `{"magic":0,"keytype":"NOOP"}`
	check(t, overtake(oldNoop))
	if err := overtake("other=1"); notLeader(err) == nil {
		t.Fatalf("the overtaken append gave %v", err)
	}
	n.write(t, "next=1")
	n.want(t, oldNoop, "key=mine", "other=1", "key", "next=1")
}

func TestTwoGroupsOnOneTopicFenceEachOther(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	a := k.open(t, steady("a"))
	a.write(t, "a=1")
	config := steady("b")
	config.Election.Group = "another"
	b := k.open(t, config)
	check(t, b.Lead(t.Context()))
	if err := a.Append(t.Context(), a.offset(), records("a=stale")); notLeader(err) == nil {
		t.Errorf("the fenced leader's append gave %v", err)
	}
	a.write(t, "a=2")
	b.want(t, "a=1", "a=2")
}

func TestLeaderTidiesTheTopic(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	n := k.open(t, steady("a"))
	n.write(t, "a=1")
	written := n.offset()
	// The marker takes the offset between the two.
	eventually(t, "a NOOP after the last transaction", func() bool { return n.offset() == written+2 })

	n.journal.mu.Lock()
	n.repairs = records("dropped")
	n.journal.mu.Unlock()
	produce(t, k.client(t), "dropped=1")
	eventually(t, "a repair", func() bool { return slices.Equal(n.all(), []string{"a=1", "dropped=1", "dropped"}) })
}

func TestSilentLeaderIsReplaced(t *testing.T) {
	t.Parallel()
	k, config := startKafka(t), steady("a")
	config.Election.SessionTimeout = time.Second
	a := k.open(t, config)
	a.write(t, "a=1")
	b := k.open(t, steady("b"))
	a.link.Set(faultproxy.Always(faultproxy.Hold))
	b.write(t, "b=1")
	eventually(t, "the old leader to give up", func() bool { return !a.Status().Leading })
	a.link.Heal()
	a.awaitLeader(t, "b")
}

func TestDuplicateURLIsReported(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	first := k.open(t, steady("a"))
	check(t, first.Lead(t.Context()))
	k.open(t, steady("a"))
	eventually(t, "a problem", func() bool { return strings.Contains(first.Status().Problem, "the same URL") })
}

func TestConfluentsMessages(t *testing.T) {
	self, err := parseIdentity("https://[::1]")
	check(t, err)
	if got, want := string(mustMarshal(self)), `{"host":"[::1]","port":443,"master_eligibility":false,"scheme":"https","version":1,"leader":false}`; got != want {
		t.Errorf("the metadata is %s, want %s", got, want)
	}
	metadata := map[string]string{
		"nine":     `{"host":"a","port":9,"master_eligibility":true,"scheme":"http","version":1}`,
		"ten":      `{"host":"a","port":10,"master_eligibility":true,"scheme":"http","version":1,"leader":false}`,
		"leading":  `{"host":"z","port":1,"master_eligibility":true,"scheme":"http","version":1,"leader":true}`,
		"resigned": `{"host":"a","port":10,"master_eligibility":false,"scheme":"http","version":1,"leader":true}`,
		"garbled":  `{`,
	}
	for names, want := range map[string]string{
		"nine ten":         `{"error":0,"master":"ten","master_identity":` + metadata["ten"] + `,"version":1}`,
		"ten leading nine": `{"error":0,"master":"leading","master_identity":` + metadata["leading"] + `,"version":1}`,
		"resigned garbled": `{"error":0,"master":null,"master_identity":null,"version":1}`,
		"resigned ten":     `{"error":1,"master":"ten","master_identity":` + metadata["ten"] + `,"version":1}`,
	} {
		var members []kmsg.JoinGroupResponseMember
		for name := range strings.FieldsSeq(names) {
			members = append(members, kmsg.JoinGroupResponseMember{MemberID: name, ProtocolMetadata: []byte(metadata[name])})
		}
		if got := string(mustMarshal(elect(members))); got != want {
			t.Errorf("%s: got %s, want %s", names, got, want)
		}
	}
}
