package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/kanon/kanon/registry"
)

// SideConfig describes a further compacted topic beside the schemas topic.
type SideConfig struct {
	Topic string
	// Apply takes committed records in order, with their offsets and timestamps,
	// and never half of one write. Calls do not overlap. It may keep the bytes,
	// which then hold the whole fetch in memory.
	Apply func(records []registry.Record)
	// UnusedKey is a key that never holds a value, in a form that other readers
	// of the topic understand. A new leader writes its tombstone where the schemas
	// topic gets a NOOP. Apply is not given those.
	UnusedKey []byte
	// SegmentBytes, if set, is the topic's segment size on the bundled broker. Compaction leaves
	// the newest segment alone, so records that are soon outdated replay faster in small ones.
	SegmentBytes int
}

// Side is such a topic. It is created by the first write, and costs nothing
// until one of its methods is called. The node that leads the schemas topic
// writes it, fenced by a transactional ID of its own. Whatever is wrong with it,
// such as missing rights, fails only its own methods.
//
// Its errors are a [registry.NotLeaderError] or a [registry.Error], which an HTTP
// handler can return as they are.
type Side struct {
	parent *Store
	config SideConfig

	// opening keeps attempts to open the topic from overlapping, and guards log and
	// reader. Callers that come during an attempt share it.
	opening  sync.Mutex
	attempts singleflight.Group
	log      *Store
	reader   *reader
	// replayed is log once Apply has been given the whole topic.
	replayed atomic.Pointer[Store]

	// writing holds a token from a write's last decision until it has been applied.
	writing chan struct{}
}

var errNoTopic = errors.New("the topic does not exist")

// Side returns a further topic, which is followed until the store closes.
func (s *Store) Side(config SideConfig) *Side {
	if config.UnusedKey == nil {
		config.UnusedKey = noop.Key
	}
	t := &Side{parent: s, config: config, writing: make(chan struct{}, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sides = append(s.sides, t)
	return t
}

// Ready returns nil once the topic has been replayed, or if it does not exist.
// After the replay it is free, and reads may be served from memory even while
// Kafka is away. Until then each call asks Kafka, and so notices a new topic.
func (t *Side) Ready(ctx context.Context) error {
	_, err := t.open(ctx, false)
	return t.refusal(err)
}

// CatchUp returns once everything committed before the call has been applied.
func (t *Side) CatchUp(ctx context.Context) error {
	log, err := t.open(ctx, false)
	if log != nil {
		err = log.CatchUp(ctx)
	}
	return t.refusal(err)
}

// Write appends the records that decide returns, all or none, and returns once
// they have been applied. A record keeps its Timestamp, or else gets the present time.
//
// decide reads the state that Apply has built. It runs first on any node, so
// that refusals and repeats need no leader. It runs again on the leader while no
// other write is under way, and what it returns then is written. If another
// node's record comes in between, nothing is written and the error is a
// NotLeaderError. After any other failure to write, the outcome is unknown.
func (t *Side) Write(ctx context.Context, decide func() ([]registry.Record, error)) error {
	if err := t.CatchUp(ctx); err != nil {
		return err
	}
	if records, err := decide(); err != nil || len(records) == 0 {
		return err
	}
	select {
	case t.writing <- struct{}{}:
		defer func() { <-t.writing }()
	case <-ctx.Done():
		return t.refusal(ctx.Err())
	}
	log, err := t.lead(ctx)
	if err != nil {
		return t.refusal(err)
	}
	decidedOn := log.snapshot().applied - 1
	records, err := decide()
	if err != nil {
		return err
	}
	// A client that leaves must not cut an append short, which would end the term.
	return t.refusal(log.Append(context.WithoutCancel(ctx), decidedOn, records))
}

// lead returns the topic's log once this node may append to it.
func (t *Side) lead(ctx context.Context) (*Store, error) {
	if err := t.parent.Lead(ctx); err != nil {
		return nil, err
	}
	log, err := t.open(ctx, true)
	if err != nil {
		return nil, err
	}
	return log, log.Lead(ctx)
}

func (t *Side) refusal(err error) error {
	if _, elsewhere := errors.AsType[*registry.NotLeaderError](err); elsewhere || err == nil {
		return err
	}
	code := registry.CodeStoreError
	if errors.Is(err, registry.ErrNoLeader) {
		code = registry.CodeNoLeader
	}
	return &registry.Error{Code: code, Message: fmt.Sprintf("The topic %s cannot be used: %v", t.config.Topic, err)}
}

// open returns the replayed log, or nil if the topic does not exist and is not
// to be created. An attempt goes on when ctx ends, for the next caller's sake.
func (t *Side) open(ctx context.Context, create bool) (*Store, error) {
	// The first attempt that this call joins may have asked Kafka before the call.
	for shared := 0; t.replayed.Load() == nil; shared++ {
		attempt := t.attempts.DoChan(fmt.Sprint(create), func() (any, error) { return nil, t.replay(create) })
		select {
		case <-ctx.Done():
			return nil, asNoAnswer(ctx.Err())
		case result := <-attempt:
			switch {
			case errors.Is(result.Err, errNoTopic) && (!result.Shared || shared > 0):
				return nil, nil
			case result.Err != nil && !errors.Is(result.Err, errNoTopic):
				return nil, result.Err
			}
		}
	}
	return t.replayed.Load(), nil
}

// replay opens the topic and starts following it. After a failure, the next
// attempt goes on from the last record that was applied.
func (t *Side) replay(create bool) (err error) {
	t.opening.Lock()
	defer t.opening.Unlock()
	if t.replayed.Load() != nil {
		return nil
	}
	ctx, now := t.parent.running, t.parent.snapshot()
	if err := cmp.Or(ctx.Err(), now.away); err != nil {
		return err
	}
	if t.log == nil {
		if t.log, err = t.newLog(); err != nil {
			return err
		}
	}
	if t.reader == nil {
		if t.reader, err = t.log.openTopic(ctx, create); err != nil {
			return err
		}
	}
	if err := t.reader.replay(ctx, t.log.config.InitTimeout, t.log.apply); err != nil {
		return err
	}
	t.log.startFollowing(t.reader)
	t.log.tasks.Go(t.leadWithParent)
	t.replayed.Store(t.log)
	return nil
}

func (t *Side) newLog() (*Store, error) {
	config := t.parent.config.forOwnTopic(t.config.Topic)
	config.Logger = config.Logger.With("side_topic", t.config.Topic)
	config.TopicSettings["message.timestamp.type"] = "CreateTime"
	if t.config.SegmentBytes > 0 && config.bundled() {
		config.TopicSettings["segment.bytes"] = strconv.Itoa(t.config.SegmentBytes)
	}
	log, err := newStore(t.parent.running, config, sideMachine{t})
	if err == nil {
		log.noop = registry.Record{Key: t.config.UnusedKey}
	}
	return log, err
}

// leadWithParent serves terms on this topic within each term on the schemas topic.
func (t *Side) leadWithParent() {
	for {
		var current *term
		err := t.parent.await(t.parent.running, func() error {
			current = t.parent.term
			if current == nil || current.ctx.Err() != nil {
				return errPending
			}
			return nil
		})
		if err != nil {
			return
		}
		cause := t.log.serveTerm(current.ctx)
		if current.ctx.Err() == nil {
			t.log.config.Logger.Warn("a write failed", "cause", cause)
		}
	}
}

// close is called once the parent has stopped, and waits for an attempt to open.
func (t *Side) close() {
	t.opening.Lock()
	defer t.opening.Unlock()
	if t.log != nil {
		t.log.Close()
	}
}

// sideMachine is the Machine of a side topic.
type sideMachine struct{ *Side }

func (m sideMachine) Apply(records []registry.Record) {
	records = slices.DeleteFunc(records, func(r registry.Record) bool { return bytes.Equal(r.Key, m.config.UnusedKey) })
	if len(records) > 0 {
		m.config.Apply(records)
	}
}

// Repairs writes each aborted key again with its committed value and timestamp,
// or a tombstone, for the sake of readers that also see aborted records. Aborts
// are rare, so it finds those values by reading the topic again.
func (m sideMachine) Repairs(aborted []registry.Record) (repairs []registry.Record) {
	if len(aborted) == 0 {
		return nil
	}
	position := map[string]int{}
	for _, record := range aborted {
		if _, listed := position[string(record.Key)]; !listed {
			position[string(record.Key)] = len(repairs)
			repairs = append(repairs, registry.Record{Key: record.Key})
		}
	}
	err := m.log.topic.readAll(m.log.running, m.log.config.InitTimeout, func(committed []registry.Record) {
		for _, record := range committed {
			if i, listed := position[string(record.Key)]; listed {
				repairs[i] = record
			}
		}
	})
	if err != nil {
		m.log.config.Logger.Warn("aborted records are left for the next leader to repair", "cause", err)
		return nil
	}
	return repairs
}
