package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/registry"
)

const (
	// nudgeAfter is how long a member waits in a join before it writes a NOOP.
	// Kanon's nodes answer a NOOP with a heartbeat, and so hear of the election
	// now and not a heartbeat interval later.
	nudgeAfter   = 50 * time.Millisecond
	leaveTimeout = time.Second
	// busyHeartbeat is a follower's interval while it has writes to forward, so
	// that they do not wait a further interval for a dead leader's successor.
	busyHeartbeat = 250 * time.Millisecond
)

// member is this node in the group. It is a static member named by its URL, so
// after a crash it takes its own place instead of waiting for that to expire.
type member struct {
	store *Store
	Election
	self        identity
	instanceID  string
	coordinator *route

	// resigned makes the node ineligible from its next join on.
	resigned atomic.Bool
	// joinedResigned is set, under the store's mu, once such a join is complete.
	joinedResigned bool
	awake          chan struct{}

	// These belong to run.
	id         string
	generation int32
}

var (
	errResigned     = errors.New("this node is handing over")
	errLeaseExpired = errors.New("the group has not answered within the session timeout")
	errDuplicateURL = errors.New("two nodes in the group have the same URL; give each its own with --advertise-url")
)

func newMember(s *Store) (*member, error) {
	election := *s.config.Election
	self, err := parseIdentity(election.URL)
	if err != nil {
		return nil, err
	}
	if election.HeartbeatInterval <= 0 || election.HeartbeatInterval >= election.SessionTimeout {
		return nil, fmt.Errorf("the heartbeat interval (%v) must be positive and shorter than the session timeout (%v)",
			election.HeartbeatInterval, election.SessionTimeout)
	}
	// With connections of its own, a heartbeat never queues behind a write.
	client, err := newClient(s.config)
	if err != nil {
		return nil, err
	}
	return &member{
		store: s, Election: election, self: self, instanceID: fmt.Sprintf("kanon-%s-%s-%d", self.Scheme, self.Host, self.Port),
		coordinator: coordinatorRoute(client, groupCoordinator, election.Group), awake: make(chan struct{}, 1),
	}, nil
}

// wake has the member send its next heartbeat now.
func (m *member) wake() {
	select {
	case m.awake <- struct{}{}:
	default:
	}
}

// stepAside has the member join again as ineligible, without waiting for that.
func (m *member) stepAside() {
	m.resigned.Store(true)
	m.wake()
}

// resign steps aside, and waits until an election without this node has ended.
func (m *member) resign(ctx context.Context) error {
	if !m.Eligible {
		return nil
	}
	m.stepAside()
	s := m.store
	ctx, cancel := context.WithTimeout(ctx, m.SessionTimeout+s.config.WriteTimeout)
	defer cancel()
	// There is nothing to hand over while the node is out of the group.
	err := s.await(ctx, func() error {
		if m.joinedResigned || s.term == nil && (s.away != nil || !s.inGroup(&s.state)) {
			return nil
		}
		return errPending
	})
	if err != nil {
		return fmt.Errorf("handing over: %w", err)
	}
	return nil
}

// run takes part in elections until the store closes.
func (m *member) run() {
	s, ctx := m.store, m.store.running
	defer m.leave()
	for ctx.Err() == nil {
		m.self.Eligible = m.Eligible && !m.resigned.Load()
		result, err := m.join(ctx)
		if err == nil {
			err = m.serveGeneration(ctx, result)
		}
		s.update(func() { s.leader, s.electing = "", true })
		if ctx.Err() == nil {
			sleep(ctx, m.recoverFrom(err))
		}
	}
}

// recoverFrom prepares the next join, and returns how long to wait before it.
func (m *member) recoverFrom(err error) time.Duration {
	s := m.store
	if errors.Is(err, kerr.RebalanceInProgress) {
		return 0
	}
	// Only a leader whose term ended in good order asks to be elected again.
	m.self.Leader = false
	switch {
	case errors.Is(err, errResigned):
		return 0
	case errors.Is(err, kerr.UnknownMemberID):
		m.id = ""
		return 0
	case supplanted(err) || errors.Is(err, kerr.IllegalGeneration):
		return 0
	case errors.Is(err, kerr.FencedInstanceID):
		m.id = ""
		s.report(&s.cannotLead, fmt.Errorf("%w (%s)", errDuplicateURL, m.self.url()), "")
		return m.SessionTimeout
	case retryable(err) || errors.Is(err, registry.ErrTooLarge):
		s.config.Logger.Debug("joining the group again", "group", m.Group, "cause", err)
		return maxRetryPause
	}
	s.report(&s.cannotLead, fmt.Errorf("cannot take part in the election of group %s: %w", m.Group, err), "")
	return m.HeartbeatInterval
}

// join returns the result of an election.
func (m *member) join(ctx context.Context) (assignment, error) {
	s := m.store
	// A leader finishes its append before it joins.
	rebalanceTimeout := m.SessionTimeout + s.config.WriteTimeout
	ctx, cancel := context.WithTimeout(ctx, rebalanceTimeout+m.HeartbeatInterval)
	defer cancel()
	if err := m.findCoordinator(ctx); err != nil {
		return assignment{}, err
	}
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.MemberID, request.InstanceID = m.Group, m.id, &m.instanceID
	request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = millis(m.SessionTimeout), millis(rebalanceTimeout)
	request.ProtocolType = protocolType
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocolName, Metadata: mustMarshal(m.self)}}
	nudge := time.AfterFunc(nudgeAfter, func() {
		if now := s.snapshot(); m.Eligible && now.stopped() == nil {
			s.writeNoop(s.running)
		}
	})
	joined, err := ask(ctx, m.coordinator, request, func(r *kmsg.JoinGroupResponse) int16 { return r.ErrorCode })
	nudge.Stop()
	if errors.Is(err, kerr.MemberIDRequired) {
		m.id, err = joined.MemberID, kerr.RebalanceInProgress
	}
	if err != nil {
		return assignment{}, err
	}
	m.id, m.generation = joined.MemberID, joined.Generation
	return m.sync(ctx, joined)
}

// findCoordinator keeps a broker that does not answer from using up a join's time.
func (m *member) findCoordinator(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, m.store.config.WriteTimeout)
	defer cancel()
	_, err := m.coordinator.target(ctx)
	return err
}

// sync is the second half of an election. The member that Kafka made the group's
// leader chooses the registry's leader, and Kafka hands that choice to all.
func (m *member) sync(ctx context.Context, joined *kmsg.JoinGroupResponse) (result assignment, err error) {
	request := kmsg.NewPtrSyncGroupRequest()
	request.Group, request.Generation, request.MemberID, request.InstanceID = m.Group, m.generation, m.id, &m.instanceID
	request.ProtocolType, request.Protocol = new(protocolType), new(protocolName)
	if joined.LeaderID == m.id && !joined.SkipAssignment {
		elected := mustMarshal(elect(joined.Members))
		for _, other := range joined.Members {
			request.GroupAssignment = append(request.GroupAssignment,
				kmsg.SyncGroupRequestGroupAssignment{MemberID: other.MemberID, MemberAssignment: elected})
		}
	}
	synced, err := ask(ctx, m.coordinator, request, func(r *kmsg.SyncGroupResponse) int16 { return r.ErrorCode })
	if err != nil {
		return result, err
	}
	// A static member that restarts is given the result from before its restart. If
	// its eligibility has changed since, that result is wrong, and leaving forces an election.
	err = json.Unmarshal(synced.MemberAssignment, &result)
	chosen := result.Leader != nil && result.Leader.url() == m.self.url()
	if err != nil || result.Error == 0 && (chosen && !m.self.Eligible || result.Leader == nil && m.self.Eligible) {
		m.leave()
		return result, errors.New("the election's result does not fit this node")
	}
	return result, nil
}

// serveGeneration acts on an election's result until another is needed. It
// returns why, once this node has stopped writing.
func (m *member) serveGeneration(ctx context.Context, result assignment) error {
	s := m.store
	var leader string
	var problem error
	if result.Error != 0 {
		problem = errDuplicateURL
	} else if result.Leader != nil {
		leader = result.Leader.url()
	}
	m.self.Leader = leader == m.self.url()
	s.report(&s.cannotLead, problem, "this node takes part in the election again")
	s.config.Logger.Info("election held", "group", m.Group, "generation", m.generation, "leader", leader)
	s.update(func() {
		s.leader, s.electing, s.lease = leader, problem != nil, time.Now().Add(m.SessionTimeout)
		m.joinedResigned = !m.self.Eligible
		if !m.self.Leader {
			s.firstElection = time.Time{}
		}
	})
	if !m.self.Leader {
		return m.sendHeartbeats(ctx)
	}

	ctx, end := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		end(s.serveTerm(ctx))
	}()
	end(m.sendHeartbeats(ctx))
	<-done
	if s.running.Err() == nil {
		s.config.Logger.Info("this node has stopped leading", "cause", context.Cause(ctx))
	}
	return context.Cause(ctx)
}

// sendHeartbeats goes on until the group wants an election or the lease runs out.
func (m *member) sendHeartbeats(ctx context.Context) error {
	s := m.store
	for pause := m.HeartbeatInterval; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-m.awake:
		case <-time.After(pause):
		}
		if m.self.Eligible && m.resigned.Load() {
			return errResigned
		}
		sent := time.Now()
		err := m.heartbeat(ctx)
		switch {
		case err == nil:
			s.update(func() { s.lease = sent.Add(m.SessionTimeout) })
			pause = m.HeartbeatInterval
		case !retryable(err):
			return err
		case time.Now().After(s.snapshot().lease):
			return errLeaseExpired
		default:
			pause = min(m.HeartbeatInterval, maxRetryPause)
		}
	}
}

func (m *member) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(m.store.snapshot().lease), m.SessionTimeout/3))
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.Generation, request.MemberID, request.InstanceID = m.Group, m.generation, m.id, &m.instanceID
	_, err := ask(ctx, m.coordinator, request, func(r *kmsg.HeartbeatResponse) int16 { return r.ErrorCode })
	return err
}

// leave spares the other nodes the wait for this one's session to expire.
func (m *member) leave() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(m.store.running), leaveTimeout)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID = m.Group, m.id
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: &m.instanceID}}
	if _, err := ask(ctx, m.coordinator, request, func(r *kmsg.LeaveGroupResponse) int16 { return r.ErrorCode }); err != nil {
		m.store.config.Logger.Debug("the group was not told that this node leaves", "cause", err)
	}
	m.id = ""
}
