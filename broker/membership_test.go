package broker

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	sessionTimeout   = 10 * time.Second
	rebalanceTimeout = time.Minute
)

// peer plays one member of the group "g", step by step, on a simulated clock.
type peer struct {
	wire
	instance  *string
	protocols []string
	*kmsg.JoinGroupResponse
}

func (m *machine) peer(protocols ...string) *peer {
	return &peer{wire: dialWire(m.t, m.broker), protocols: protocols, JoinGroupResponse: new(kmsg.JoinGroupResponse)}
}

func (p *peer) joinRequest() *kmsg.JoinGroupRequest {
	request := &kmsg.JoinGroupRequest{
		Version: 9, Group: "g", MemberID: p.MemberID, InstanceID: p.instance, ProtocolType: "custom",
		SessionTimeoutMillis: int32(sessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
	}
	for _, name := range p.protocols {
		request.Protocols = append(request.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: []byte(name)})
	}
	return request
}

func (p *peer) startJoin() {
	p.t.Helper()
	if p.MemberID == "" && p.instance == nil {
		p.send(frame(p.joinRequest()))
		failsWith(p.t, p.finishJoin(), kerr.MemberIDRequired)
	}
	p.send(frame(p.joinRequest()))
	synctest.Wait()
}

func (p *peer) finishJoin() error {
	p.t.Helper()
	p.JoinGroupResponse = p.receive(p.joinRequest().ResponseKind()).(*kmsg.JoinGroupResponse)
	return kerr.ErrorForCode(p.ErrorCode)
}

func (p *peer) syncRequest() *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{
		Group: "g", Generation: p.Generation, MemberID: p.MemberID, InstanceID: p.instance, ProtocolType: p.ProtocolType, Protocol: p.Protocol,
	}
}

// sync has a leader assign each member its own ID.
func (p *peer) sync() {
	p.t.Helper()
	request := p.syncRequest()
	for _, m := range p.Members {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: []byte(m.MemberID)})
	}
	equal(p.t, string(p.do(request).(*kmsg.SyncGroupResponse).MemberAssignment), p.MemberID)
}

func (p *peer) heartbeat() error {
	p.t.Helper()
	response := p.do(&kmsg.HeartbeatRequest{Group: "g", Generation: p.Generation, MemberID: p.MemberID, InstanceID: p.instance})
	return kerr.ErrorForCode(response.(*kmsg.HeartbeatResponse).ErrorCode)
}

// beatFor sends heartbeats for a time, and returns the last answer.
func (p *peer) beatFor(d time.Duration) (err error) {
	for range d / time.Second {
		time.Sleep(time.Second)
		synctest.Wait()
		err = p.heartbeat()
	}
	return err
}

// settle has the peers join, the leader last, and sync.
func settle(peers ...*peer) {
	peers[0].t.Helper()
	for i := range peers {
		peers[len(peers)-1-i].startJoin()
	}
	for _, p := range peers {
		check(p.t, p.finishJoin())
		p.sync()
	}
}

func inBubble(t *testing.T, name string, settings map[string]string, test func(*testing.T, *machine)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, startMachine(t, settings)) }) })
}

func TestMembership(t *testing.T) {
	inBubble(t, "members vote, and only the leader sees them", nil, func(t *testing.T, m *machine) {
		a, b, c := m.peer("x", "y"), m.peer("y", "x"), m.peer("z", "y", "x")
		settle(a)
		settle(a, b, c)
		equal(t, fmt.Sprintln(*b.Protocol, b.Generation, len(a.Members), len(b.Members), string(a.Members[0].ProtocolMetadata)), "y 2 3 0 y\n")
		stranger := m.peer("z")
		stranger.send(frame(stranger.joinRequest()))
		failsWith(t, stranger.finishJoin(), kerr.InconsistentGroupProtocol)
		b.Generation--
		failsWith(t, b.heartbeat(), kerr.IllegalGeneration)
	})
	inBubble(t, "the latest SyncGroup must name the protocol and its type", nil, func(t *testing.T, m *machine) {
		a := m.peer("x")
		settle(a)
		noType, noName := a.syncRequest(), a.syncRequest()
		noType.ProtocolType, noName.Protocol = nil, nil
		for _, request := range []kmsg.Request{noType, noName} {
			equal(t, a.do(request).(*kmsg.SyncGroupResponse).ErrorCode, kerr.InconsistentGroupProtocol.Code)
		}
	})
	inBubble(t, "names too long to show to others are refused", nil, func(t *testing.T, m *machine) {
		long := strings.Repeat("x", 1<<15)
		a, b := m.peer(long), m.peer("x")
		a.instance, b.instance = new("a"), &long
		a.startJoin()
		failsWith(t, a.finishJoin(), kerr.InconsistentGroupProtocol)
		b.startJoin()
		failsWith(t, b.finishJoin(), kerr.InvalidRequest)
	})
	inBubble(t, "a silent member expires", nil, func(t *testing.T, m *machine) {
		a, b := m.peer("x"), m.peer("x")
		settle(a)
		settle(a, b)
		check(t, b.beatFor(sessionTimeout-time.Second))
		failsWith(t, b.beatFor(time.Second), kerr.RebalanceInProgress)
		settle(b)
		failsWith(t, a.heartbeat(), kerr.UnknownMemberID)
	})
	inBubble(t, "a member that waits to join outlasts one that never joins", nil, func(t *testing.T, m *machine) {
		a, b := m.peer("x"), m.peer("x")
		settle(a)
		b.startJoin()
		failsWith(t, a.beatFor(rebalanceTimeout-time.Second), kerr.RebalanceInProgress)
		failsWith(t, a.beatFor(time.Second), kerr.UnknownMemberID)
		check(t, b.finishJoin())
		equal(t, b.LeaderID, b.MemberID)
	})
	inBubble(t, "a leader that never assigns is removed", nil, func(t *testing.T, m *machine) {
		a := m.peer("x")
		a.startJoin()
		check(t, a.finishJoin())
		check(t, a.beatFor(rebalanceTimeout-time.Second))
		failsWith(t, a.beatFor(time.Second), kerr.UnknownMemberID)
	})
	inBubble(t, "an unused member ID expires", nil, func(t *testing.T, m *machine) {
		absent, start := m.peer("x"), time.Now()
		absent.send(frame(absent.joinRequest()))
		failsWith(t, absent.finishJoin(), kerr.MemberIDRequired)
		settle(m.peer("x"))
		equal(t, time.Since(start), sessionTimeout)
		absent.startJoin()
		failsWith(t, absent.finishJoin(), kerr.UnknownMemberID)
	})
	inBubble(t, "a static member takes over without a rebalance", nil, func(t *testing.T, m *machine) {
		old, other, successor := m.peer("x"), m.peer("x"), m.peer("x")
		old.instance, successor.instance = new("pod-0"), new("pod-0")
		settle(old)
		settle(old, other)
		successor.startJoin()
		check(t, successor.finishJoin())
		equal(t, successor.SkipAssignment, true)
		synced := successor.do(&kmsg.SyncGroupRequest{Version: 4, Group: "g", Generation: old.Generation, MemberID: successor.MemberID})
		equal(t, string(synced.(*kmsg.SyncGroupResponse).MemberAssignment), old.MemberID)
		check(t, other.heartbeat())
		failsWith(t, old.heartbeat(), kerr.FencedInstanceID)

		other.do(&kmsg.LeaveGroupRequest{Group: "g", Members: []kmsg.LeaveGroupRequestMember{{InstanceID: new("pod-0")}}})
		failsWith(t, other.heartbeat(), kerr.RebalanceInProgress)
	})
	inBubble(t, "members carry on across a restart", nil, func(t *testing.T, m *machine) {
		a, b := m.peer("x"), m.peer("x")
		settle(a)
		settle(a, b)
		m.halt()
		m.disk.Restart()
		check(t, m.boot())
		b.wire = m.wire
		b.sync()
		check(t, b.beatFor(sessionTimeout-time.Second))
		failsWith(t, b.beatFor(time.Second), kerr.RebalanceInProgress)
	})
	inBubble(t, "the first rebalance can wait for more", map[string]string{"group.initial.rebalance.delay.ms": "3000"}, func(t *testing.T, m *machine) {
		a, b := m.peer("x"), m.peer("x")
		a.startJoin()
		time.Sleep(2 * time.Second)
		b.startJoin()
		check(t, a.finishJoin())
		check(t, b.finishJoin())
		equal(t, fmt.Sprint(a.Generation, len(a.Members)+len(b.Members)), "1 2")
	})
}
