// Package store keeps the registry's log in a Kafka topic, and further state in
// side topics beside it.
//
// Every node follows the topic and applies its committed records to a [Machine]
// (reader.go, follow.go). The nodes elect a leader in a Kafka group (member.go).
// An election only says who should write: a leader that was paused may wake up
// and write as if nothing had happened. So all nodes share one transactional ID,
// and when a new leader initialises it, Kafka refuses the writes of all earlier
// ones. That is fencing, and the time from there until a leader stops is its term
// (lead.go, producer.go).
//
// With the bundled broker there is one node, and the lock on the data directory
// is the fence. It has no election and no transactions.
package store

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kanon/kanon/registry"
)

// Store is one topic as a [registry.Log].
type Store struct {
	config  Config
	machine Machine
	topic   *topic
	// member is nil with the bundled broker, and on a side topic.
	member *member
	// noop is the record that a new leader writes and reads back.
	noop registry.Record

	// running ends with Close, which waits for the tasks.
	running context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup

	// The locks are taken in this order: writing, applying, mu.

	// writing is held for each use of the producer.
	writing  sync.Mutex
	producer *producer

	// applying is held for each call of the machine.
	applying sync.Mutex
	// aborted holds, by key, the aborted records that no committed record of
	// that key has followed. Readers that ignore transactions take them for current.
	aborted map[string][]registry.Record

	mu sync.Mutex
	state
	// changed is closed and replaced whenever state changes.
	changed chan struct{}
	// nextBarrier gathers the callers of CatchUp until its request is sent.
	nextBarrier  *barrier
	askingForEnd bool
	sides        []*Side
}

var _ registry.Log = (*Store)(nil)

// state is what the store's goroutines tell each other. See update and await.
type state struct {
	progress
	maxAppendBytes     int
	tombstoneRetention time.Duration

	// term is set while this node may append.
	term *term
	// leader is the URL of the node that the last election chose, if any.
	// electing is set while an election is under way or needed.
	leader   string
	electing bool
	// firstElection is until when writes wait for the first leader.
	firstElection time.Time
	// lease is when the group will drop this node unless a heartbeat arrives first.
	lease time.Time

	// broken says that the node has missed records or the topic has lost some. It
	// lasts until a restart, while the problems below end with their cause.
	broken error
	// badPolicy says that the topic is no longer compacted.
	badPolicy error
	// away says that the topic cannot be read.
	away error
	// cannotLead says why this node cannot join the election or begin a term.
	cannotLead error
}

// stopped says why this node neither writes nor forwards writes, or is nil.
func (s *state) stopped() error { return cmp.Or(s.broken, s.away, s.badPolicy) }

// Status is a node's view of the log.
type Status struct {
	ClusterID string
	// Leader is the URL of the elected node. It is "" if there is none, and
	// with the bundled broker.
	Leader  string
	Leading bool
	// Lag is the number of offsets known to be committed and not yet applied.
	Lag int64
	// Stale says that the node cannot follow the topic.
	Stale bool
	// Problem says why writes are stopped, or is "".
	Problem string
}

var errClosed = errors.New("the registry is shutting down")

// Open creates or checks the topic, and returns once machine has been given
// its records. ctx bounds only that.
func Open(ctx context.Context, config Config, machine Machine) (*Store, error) {
	s, err := newStore(context.WithoutCancel(ctx), config.withDefaults(), machine)
	if err != nil {
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

// newStore returns a store that has not yet spoken to Kafka. Its tasks end with running.
func newStore(running context.Context, config Config, machine Machine) (*Store, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, fmt.Errorf("the Kafka client's settings: %w", err)
	}
	s := &Store{
		config: config, machine: machine, topic: newTopic(client, config.Topic), noop: noop,
		aborted: map[string][]registry.Record{}, changed: make(chan struct{}),
	}
	s.state = state{progress: progress{own: noProducer, lastForeign: -1, lastOwn: -1}, electing: true}
	s.running, s.stop = context.WithCancel(running)
	s.producer = newProducer(s.topic, config)
	return s, nil
}

func (s *Store) start(ctx context.Context) (err error) {
	if !s.config.bundled() {
		if s.member, err = newMember(s); err != nil {
			return err
		}
	}
	r, err := s.openTopic(ctx, true)
	if err != nil {
		return err
	}
	if s.config.BeforeReplay != nil {
		if err := s.config.BeforeReplay(ctx, s); err != nil {
			return err
		}
	}
	if err := r.replay(ctx, s.config.InitTimeout, s.apply); err != nil {
		return err
	}
	s.startFollowing(r)
	if s.member != nil {
		s.tasks.Go(s.member.run)
		return nil
	}
	s.tasks.Go(s.leadAlone)
	return s.Lead(ctx)
}

// startFollowing keeps up with a topic that r has replayed.
func (s *Store) startFollowing(r *reader) {
	s.firstElection = time.Now().Add(s.config.InitTimeout / 2)
	s.tasks.Go(func() { s.follow(r) })
	if !s.config.bundled() {
		s.tasks.Go(s.watchTopic)
	}
}

// openTopic checks the topic and returns a reader at its start. A missing topic
// is created, or else gives errNoTopic.
func (s *Store) openTopic(ctx context.Context, create bool) (*reader, error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.InitTimeout)
	defer cancel()
	if policy, given := s.config.TopicSettings["cleanup.policy"]; given && policy != "compact" {
		return nil, fmt.Errorf("the schemas topic's cleanup.policy must be compact, not %s", policy)
	}
	if err := s.topic.prepare(ctx, s.config, create); err != nil {
		return nil, err
	}
	current, err := s.topic.settings(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkPolicy(s.topic.name, current); err != nil {
		return nil, err
	}
	s.useSettings(current)
	r, err := newReader(ctx, s.topic, s.config.WriteTimeout)
	if err != nil {
		return nil, err
	}
	s.applied, s.end = r.start, r.start
	s.warnOfRisks(current, r.start)
	return r, nil
}

func (s *Store) warnOfRisks(current settings, start int64) {
	log := s.config.Logger.With("topic", s.topic.name)
	if start > 0 {
		log.Warn("the topic's first records have been deleted, so schemas may be missing", "first_offset", start)
	}
	if s.config.bundled() {
		return
	}
	if inSync := current.number("min.insync.replicas", 1); s.topic.replicas < 2 || inSync < 2 {
		log.Warn("losing one broker can lose acknowledged schemas; use 3 replicas and min.insync.replicas=2",
			"replicas", s.topic.replicas, "min.insync.replicas", inSync)
	}
	if current["unclean.leader.election.enable"] == "true" {
		log.Warn("unclean.leader.election.enable is true, which can lose acknowledged schemas")
	}
	if s.config.Election.Unfenced {
		log.Warn("fencing is off: a late write by a deposed leader can overwrite an acknowledged one")
	}
}

// update changes the state and wakes everyone who awaits it.
func (s *Store) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// errPending is what a check returns to make await go on.
var errPending = errors.New("pending")

// await returns the first result of check, called under mu, other than errPending.
func (s *Store) await(ctx context.Context, check func() error) error {
	for {
		s.mu.Lock()
		err, changed := check(), s.changed
		s.mu.Unlock()
		if !errors.Is(err, errPending) {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return asNoAnswer(ctx.Err())
		}
	}
}

// snapshot returns a copy of the state.
func (s *Store) snapshot() state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// report sets one of the state's problems, or clears it if err is nil. It logs a
// new problem, and the message cured when one has gone.
func (s *Store) report(problem *error, err error, cured string) {
	var was error
	s.update(func() { was, *problem = *problem, err })
	if err != nil && was == nil {
		s.config.Logger.Error("writes are stopped", "cause", err)
	} else if err == nil && was != nil {
		s.config.Logger.Info(cured)
	}
}

// Status returns at once, without asking Kafka.
func (s *Store) Status() Status {
	now := s.snapshot()
	status := Status{
		ClusterID: s.topic.clusterID, Leader: now.leader, Leading: s.leading(&now),
		Lag: max(0, now.end-now.applied), Stale: now.broken != nil || now.away != nil,
	}
	if problem := cmp.Or(now.stopped(), s.config.WriteFailure(s.topic.name), now.cannotLead); problem != nil {
		status.Problem = problem.Error()
	}
	return status
}

// Extent tells a topic from one that was deleted and made again, or cut short.
type Extent struct {
	// ID is Kafka's topic ID, and End the offset after the last committed record.
	ID  string
	End int64
}

// Extent asks Kafka.
func (s *Store) Extent(ctx context.Context) (Extent, error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.InitTimeout)
	defer cancel()
	end, err := s.topic.stableEnd(ctx)
	if err != nil {
		return Extent{}, fmt.Errorf("cannot read topic %s: %w", s.topic.name, err)
	}
	return Extent{hex.EncodeToString(s.topic.id[:]), end}, nil
}

// MaxAppendBytes follows the topic's max.message.bytes.
func (s *Store) MaxAppendBytes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.maxAppendBytes
}

// Resign finishes the append under way and has another node elected. The store
// goes on following, and Lead names the new leader. Without an election it does nothing.
func (s *Store) Resign(ctx context.Context) error {
	if s.member == nil {
		return nil
	}
	return s.member.resign(ctx)
}

// Close leaves the group, and returns once the machine is no longer called.
func (s *Store) Close() error {
	s.stop()
	var sides []*Side
	s.update(func() { s.broken, sides = errClosed, s.sides })
	for _, side := range sides {
		side.close()
	}
	s.tasks.Wait()
	s.topic.client.Close()
	if s.member != nil {
		s.member.coordinator.client.Close()
	}
	return nil
}
