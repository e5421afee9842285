package group

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/owner"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

// maxProtocols bounds the work of choosing among the members' protocols.
const maxProtocols = 64

type protocol struct {
	Name     string `json:"name"`
	Metadata []byte `json:"metadata"`
}

type member struct {
	ID              string     `json:"id"`
	InstanceID      *string    `json:"instance"`
	ClientID        string     `json:"client"`
	Host            string     `json:"host"`
	SessionMillis   int32      `json:"sessionTimeout"`
	RebalanceMillis int32      `json:"rebalanceTimeout"`
	Protocols       []protocol `json:"protocols"`
	Assignment      []byte     `json:"assignment"`

	// joining and syncing are set while such a request waits for its answer.
	joining chan<- *kmsg.JoinGroupResponse
	syncing chan<- *kmsg.SyncGroupResponse
	timer   lockedTimer
}

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }

func (m *member) offers(name string) bool {
	return slices.ContainsFunc(m.Protocols, func(p protocol) bool { return p.Name == name })
}

func (m *member) metadata(name string) []byte {
	for _, p := range m.Protocols {
		if p.Name == name {
			return p.Metadata
		}
	}
	return nil
}

// update takes what a join request says, and reports whether the protocols changed.
func (m *member) update(request *kmsg.JoinGroupRequest) bool {
	m.SessionMillis, m.RebalanceMillis = request.SessionTimeoutMillis, request.RebalanceTimeoutMillis
	if m.RebalanceMillis < 0 {
		m.RebalanceMillis = m.SessionMillis
	}
	old := m.Protocols
	m.Protocols = nil
	for _, p := range request.Protocols {
		m.Protocols = append(m.Protocols, protocol{p.Name, bytes.Clone(p.Metadata)})
	}
	return !slices.EqualFunc(old, m.Protocols, func(a, b protocol) bool { return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata) })
}

func joinFailure(memberID string, err error) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: fault.Code(err), Generation: -1, MemberID: memberID}
}

// dismiss fails the member's waiting requests.
func (m *member) dismiss(err error) {
	if m.joining != nil {
		m.joining <- joinFailure(m.ID, err)
	}
	if m.syncing != nil {
		m.syncing <- &kmsg.SyncGroupResponse{ErrorCode: fault.Code(err)}
	}
	m.joining, m.syncing = nil, nil
}

func (c *Coordinator) keepAlive(g *group, m *member) {
	c.setTimer(&m.timer, millis(m.SessionMillis), func() {
		if m.joining == nil && m.syncing == nil { // Else its answer starts a new session.
			g.remove(m)
			c.rebalance(g)
		}
	})
}

func (g *group) remove(m *member) {
	m.timer.stop()
	m.dismiss(kerr.UnknownMemberID)
	delete(g.Members, m.ID)
}

func (g *group) static(instanceID *string) *member {
	if instanceID == nil {
		return nil
	}
	for _, m := range g.Members {
		if m.InstanceID != nil && *m.InstanceID == *instanceID {
			return m
		}
	}
	return nil
}

func (g *group) member(id string, instanceID *string) (*member, error) {
	m := g.Members[id]
	if m != nil && (instanceID == nil || m.InstanceID != nil && *m.InstanceID == *instanceID) {
		return m, nil
	}
	if g.static(instanceID) != nil {
		return nil, kerr.FencedInstanceID
	}
	return nil, kerr.UnknownMemberID
}

// Membership is who a request says that it is from.
type Membership struct {
	Group, MemberID string
	InstanceID      *string
	Generation      int32
}

func (g *group) current(who Membership) (*member, error) {
	m, err := g.member(who.MemberID, who.InstanceID)
	if err == nil && who.Generation != g.Generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

// Client is where a member connects from.
type Client struct{ ID, Host string }

// Join answers once the group has a new generation, or ctx ends.
func (c *Coordinator) Join(ctx context.Context, caller owner.Caller, client Client, request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	answer := make(chan *kmsg.JoinGroupResponse, 1)
	if err := c.join(caller, client, request, answer); err != nil {
		return joinFailure(request.MemberID, err)
	}
	select {
	case response := <-answer:
		return response
	case <-ctx.Done():
		return joinFailure(request.MemberID, kerr.NotCoordinator)
	}
}

func (c *Coordinator) checkJoin(request *kmsg.JoinGroupRequest) error {
	switch session := millis(request.SessionTimeoutMillis); {
	case request.Group == "":
		return kerr.InvalidGroupID
	case session < c.settings.MinSessionTimeout || session > c.settings.MaxSessionTimeout:
		return kerr.InvalidSessionTimeout
	case request.ProtocolType == "" || !ValidName(request.ProtocolType) || len(request.Protocols) == 0 || len(request.Protocols) > maxProtocols,
		slices.ContainsFunc(request.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return !ValidName(p.Name) }):
		return kerr.InconsistentGroupProtocol
	case request.InstanceID != nil && !ValidName(*request.InstanceID):
		return kerr.InvalidRequest
	}
	return nil
}

func (c *Coordinator) join(caller owner.Caller, client Client, request *kmsg.JoinGroupRequest, answer chan<- *kmsg.JoinGroupResponse) error {
	if err := c.checkJoin(request); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g, err := c.claim(caller, request.Group)
	if err != nil {
		return err
	}
	defer c.dropIfUnused(g)
	id, pendingTimer, known := request.MemberID, g.pending[request.MemberID], g.static(request.InstanceID)
	if id != "" && (pendingTimer == nil || known != nil) {
		known, err = g.member(id, request.InstanceID)
		if err != nil {
			return err
		}
	}
	if !g.accepts(request, known) {
		return kerr.InconsistentGroupProtocol
	}
	if err := c.admitJoin(caller, client, request, known); err != nil {
		return err
	}
	switch {
	case known != nil && id == "":
		c.replaceStatic(g, known, client, request, answer)
	case known != nil:
		c.rejoin(g, known, request, answer)
	case pendingTimer != nil:
		g.removePending(id)
		c.add(g, id, client, request, answer)
	case len(g.Members)+len(g.pending) >= c.settings.MaxGroupSize:
		return kerr.GroupMaxSizeReached
	case request.Version >= 4 && request.InstanceID == nil:
		answer <- joinFailure(c.addPending(g, client, millis(request.SessionTimeoutMillis)), kerr.MemberIDRequired)
	default:
		c.add(g, newMemberID(client, request.InstanceID), client, request, answer)
	}
	return nil
}

// accepts reports whether a joiner shares a protocol with all members but itself.
func (g *group) accepts(request *kmsg.JoinGroupRequest, self *member) bool {
	if len(g.Members) > 0 && request.ProtocolType != g.ProtocolType {
		return false
	}
	return slices.ContainsFunc(request.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return g.allOffer(p.Name, self) })
}

func (g *group) allOffer(name string, except *member) bool {
	for _, m := range g.Members {
		if m != except && !m.offers(name) {
			return false
		}
	}
	return true
}

// newMemberID starts with the instance's or client's ID, which clients rely on.
func newMemberID(client Client, instanceID *string) string {
	prefix := client.ID
	if instanceID != nil {
		prefix = *instanceID
	}
	var id [16]byte
	rand.Read(id[:])
	return fmt.Sprintf("%.1000s-%x-%x-%x-%x-%x", prefix, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func (c *Coordinator) addPending(g *group, client Client, timeout time.Duration) string {
	id := newMemberID(client, nil)
	g.pending[id] = new(lockedTimer)
	c.setTimer(g.pending[id], timeout, func() {
		g.removePending(id)
		c.completeIfAllJoined(g)
		c.dropIfUnused(g)
	})
	return id
}

func (g *group) removePending(id string) {
	g.pending[id].stop()
	delete(g.pending, id)
}

func (c *Coordinator) add(g *group, id string, client Client, request *kmsg.JoinGroupRequest, answer chan<- *kmsg.JoinGroupResponse) {
	m := &member{ID: id, InstanceID: request.InstanceID, ClientID: client.ID, Host: client.Host, joining: answer}
	m.update(request)
	g.Members[id], g.ProtocolType = m, request.ProtocolType
	if g.Members[g.Leader] == nil {
		g.Leader = id
	}
	if delay := c.settings.InitialRebalanceDelay; g.state == stateEmpty && delay > 0 || g.inInitialDelay {
		c.delayFirstRebalance(g, delay)
	} else {
		c.rebalance(g)
	}
}

func (c *Coordinator) rejoin(g *group, m *member, request *kmsg.JoinGroupRequest, answer chan<- *kmsg.JoinGroupResponse) {
	// A stable group's leader joins again when it wants a new assignment.
	changed := m.update(request)
	if changed || g.state == statePreparing || g.state == stateStable && m.ID == g.Leader {
		m.dismiss(kerr.RebalanceInProgress)
		m.joining = answer
		c.rebalance(g)
		return
	}
	c.keepAlive(g, m)
	answer <- g.joinResult(m)
}

// replaceStatic gives a static member that restarted its place and assignment back.
func (c *Coordinator) replaceStatic(g *group, m *member, client Client, request *kmsg.JoinGroupRequest, answer chan<- *kmsg.JoinGroupResponse) {
	oldID := m.ID
	m.dismiss(kerr.FencedInstanceID)
	delete(g.Members, oldID)
	m.ID, m.ClientID, m.Host = newMemberID(client, m.InstanceID), client.ID, client.Host
	m.update(request)
	g.Members[m.ID] = m
	leads := g.Leader == oldID
	if leads {
		g.Leader = m.ID
	}
	if g.state != stateStable || g.chooseProtocol() != g.Protocol {
		m.joining = answer
		c.rebalance(g)
		return
	}
	c.keepAlive(g, m)
	c.persist(g)
	result := g.joinResult(m)
	result.SkipAssignment = leads
	if leads && request.Version < 9 {
		result.LeaderID, result.Members = oldID, nil // So that it does not assign.
	}
	answer <- result
}

// Heartbeat keeps a member's session going, and tells it when to join again.
func (c *Coordinator) Heartbeat(caller owner.Caller, who Membership) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, err := c.find(caller, who.Group, kerr.UnknownMemberID)
	if err != nil {
		return err
	}
	m, err := g.current(who)
	if err != nil {
		return err
	}
	c.keepAlive(g, m)
	if g.state == statePreparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

// Leave removes members, named by either ID, and says how each one went.
func (c *Coordinator) Leave(caller owner.Caller, id string, leavers []kmsg.LeaveGroupRequestMember) ([]kmsg.LeaveGroupResponseMember, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, err := c.find(caller, id, nil)
	if err != nil {
		return nil, err
	}
	results := make([]kmsg.LeaveGroupResponseMember, len(leavers))
	for i, leaver := range leavers {
		results[i] = kmsg.LeaveGroupResponseMember{MemberID: leaver.MemberID, InstanceID: leaver.InstanceID, ErrorCode: kerr.UnknownMemberID.Code}
	}
	if g == nil {
		return results, nil
	}
	before := len(g.Members)
	for i, leaver := range leavers {
		results[i].ErrorCode = fault.Code(g.leave(leaver))
	}
	if len(g.Members) < before {
		c.rebalance(g)
	}
	c.completeIfAllJoined(g)
	c.dropIfUnused(g)
	return results, nil
}

func (g *group) leave(leaver kmsg.LeaveGroupRequestMember) error {
	if g.pending[leaver.MemberID] != nil {
		g.removePending(leaver.MemberID)
		return nil
	}
	if m := g.static(leaver.InstanceID); m != nil && leaver.MemberID == "" {
		leaver.MemberID = m.ID
	}
	m, err := g.member(leaver.MemberID, leaver.InstanceID)
	if err == nil {
		g.remove(m)
	}
	return err
}
