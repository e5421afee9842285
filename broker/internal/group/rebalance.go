package group

import (
	"bytes"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/owner"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

func (g *group) rebalanceTimeout() (longest time.Duration) {
	for _, m := range g.Members {
		longest = max(longest, millis(m.RebalanceMillis))
	}
	return longest
}

// delayFirstRebalance waits for further members. Each that arrives restarts the delay.
func (c *Coordinator) delayFirstRebalance(g *group, delay time.Duration) {
	if !g.inInitialDelay {
		g.state, g.inInitialDelay, g.initialDelayLimit = statePreparing, true, time.Now().Add(g.rebalanceTimeout())
	}
	c.setTimer(&g.timer, min(delay, time.Until(g.initialDelayLimit)), func() { c.completeJoin(g) })
}

// rebalance has every member join again, and goes on if all have.
func (c *Coordinator) rebalance(g *group) {
	if g.state != statePreparing {
		g.state = statePreparing
		for _, m := range g.Members {
			if m.syncing != nil {
				m.dismiss(kerr.RebalanceInProgress)
				c.keepAlive(g, m)
			}
		}
		c.setTimer(&g.timer, g.rebalanceTimeout(), func() { c.completeJoin(g) })
	}
	c.completeIfAllJoined(g)
}

func (c *Coordinator) completeIfAllJoined(g *group) {
	if g.state != statePreparing || len(g.Members) > 0 && (g.inInitialDelay || len(g.pending) > 0) {
		return
	}
	for _, m := range g.Members {
		if m.joining == nil {
			return
		}
	}
	c.completeJoin(g)
}

// completeJoin starts a generation with the members that have joined, and with
// the static ones, which only their session timeout removes.
func (c *Coordinator) completeJoin(g *group) {
	g.timer.stop()
	g.inInitialDelay = false
	var leader *member
	for _, m := range g.sortedMembers() {
		if m.joining == nil && m.InstanceID == nil {
			g.remove(m)
		} else if m.joining != nil && (leader == nil || m.ID == g.Leader) {
			leader = m
		}
	}
	if leader == nil && len(g.Members) > 0 {
		c.setTimer(&g.timer, max(g.rebalanceTimeout(), time.Second), func() { c.completeJoin(g) })
		return
	}
	g.Generation++
	if leader == nil {
		g.state, g.Protocol, g.Leader, g.EmptySince = stateEmpty, "", "", c.env.Now().UnixMilli()
		c.persist(g)
		return
	}
	g.Leader = leader.ID
	g.state, g.Protocol = stateCompleting, g.chooseProtocol()
	for _, m := range g.Members {
		m.Assignment = nil
		if m.joining != nil {
			m.joining <- g.joinResult(m)
			m.joining = nil
			c.keepAlive(g, m)
		}
	}
	c.setTimer(&g.timer, g.rebalanceTimeout(), func() { c.abandonSync(g) })
}

// chooseProtocol returns the protocol that all offer and most prefer. The
// leader's order breaks a tie.
func (g *group) chooseProtocol() (chosen string) {
	votes, candidates := map[string]int{}, g.Members[g.Leader].Protocols
	for _, p := range candidates {
		if g.allOffer(p.Name, nil) {
			votes[p.Name] = 0
		}
	}
	for _, m := range g.Members {
		for _, p := range m.Protocols {
			if _, common := votes[p.Name]; common {
				votes[p.Name]++
				break
			}
		}
	}
	most := 0
	for _, p := range candidates {
		if votes[p.Name] > most {
			chosen, most = p.Name, votes[p.Name]
		}
	}
	return chosen
}

func (g *group) joinResult(m *member) *kmsg.JoinGroupResponse {
	result := &kmsg.JoinGroupResponse{
		Generation: g.Generation, ProtocolType: new(g.ProtocolType), Protocol: new(g.Protocol), LeaderID: g.Leader, MemberID: m.ID,
	}
	if m.ID == g.Leader {
		for _, m := range g.sortedMembers() {
			result.Members = append(result.Members,
				kmsg.JoinGroupResponseMember{MemberID: m.ID, InstanceID: m.InstanceID, ProtocolMetadata: m.metadata(g.Protocol)})
		}
	}
	return result
}

// abandonSync gives up on a leader that sends heartbeats but no assignment.
func (c *Coordinator) abandonSync(g *group) {
	for _, m := range g.Members {
		if m.syncing == nil {
			g.remove(m)
		}
	}
	c.rebalance(g)
}

// Sync answers with the member's assignment once the leader has sent it, or ctx ends.
func (c *Coordinator) Sync(ctx context.Context, caller owner.Caller, request *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	answer := make(chan *kmsg.SyncGroupResponse, 1)
	if err := c.sync(caller, request, answer); err != nil {
		return &kmsg.SyncGroupResponse{ErrorCode: fault.Code(err)}
	}
	select {
	case response := <-answer:
		return response
	case <-ctx.Done():
		return &kmsg.SyncGroupResponse{ErrorCode: kerr.NotCoordinator.Code}
	}
}

func (c *Coordinator) sync(caller owner.Caller, request *kmsg.SyncGroupRequest, answer chan<- *kmsg.SyncGroupResponse) error {
	if request.Version >= 5 && (request.ProtocolType == nil || request.Protocol == nil) {
		return kerr.InconsistentGroupProtocol
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g, err := c.find(caller, request.Group, kerr.UnknownMemberID)
	if err != nil {
		return err
	}
	m, err := g.current(Membership{MemberID: request.MemberID, InstanceID: request.InstanceID, Generation: request.Generation})
	switch {
	case err != nil:
		return err
	case request.ProtocolType != nil && *request.ProtocolType != g.ProtocolType, request.Protocol != nil && *request.Protocol != g.Protocol:
		return kerr.InconsistentGroupProtocol
	case g.state == statePreparing:
		return kerr.RebalanceInProgress
	}
	assigns := g.state != stateStable && m.ID == g.Leader
	if assigns {
		if err := c.admitAssignments(caller, request.GroupAssignment); err != nil {
			return err
		}
	}
	m.dismiss(kerr.RebalanceInProgress)
	m.syncing = answer
	if assigns {
		c.assign(g, request.GroupAssignment)
	} else if g.state == stateStable {
		c.deliver(g, m)
	}
	return nil
}

func (c *Coordinator) assign(g *group, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	for _, assignment := range assignments {
		if m := g.Members[assignment.MemberID]; m != nil {
			m.Assignment = bytes.Clone(assignment.MemberAssignment)
		}
	}
	g.timer.stop()
	g.state = stateStable
	c.persist(g)
	for _, m := range g.Members {
		if m.syncing != nil {
			c.deliver(g, m)
		}
	}
}

func (c *Coordinator) deliver(g *group, m *member) {
	m.syncing <- &kmsg.SyncGroupResponse{ProtocolType: new(g.ProtocolType), Protocol: new(g.Protocol), MemberAssignment: m.Assignment}
	m.syncing = nil
	c.keepAlive(g, m)
}
