package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/registry"
)

// quietInterval is how often a leader sees whether the topic needs maintenance.
const quietInterval = 500 * time.Millisecond

// deniedInterval keeps a node that lacks a right from filling Kafka's log with denials.
const deniedInterval = 5 * time.Second

// term is one producer epoch of a leader. The first failed append ends it, since
// that append may still land, and only a new epoch rules that out.
type term struct {
	ctx context.Context
	end context.CancelCauseFunc
}

var (
	errOvertaken = errors.New("another writer has written to the topic")
	errAborted   = errors.New("the transaction was aborted")
)

// supplanted reports whether err says that another writer is at work.
func supplanted(err error) bool { return isFenced(err) || isAny(err, errOvertaken, errAborted) }

// inGroup is false once the group may have dropped this node for missing heartbeats.
func (s *Store) inGroup(now *state) bool { return s.member == nil || time.Now().Before(now.lease) }

func (s *Store) leading(now *state) bool { return now.term != nil && s.inGroup(now) }

// Lead implements [registry.Log].
func (s *Store) Lead(ctx context.Context) error {
	now := s.snapshot()
	if now.stopped() == nil && s.leading(&now) {
		return nil
	}
	patience := s.config.WriteTimeout
	if election := s.config.Election; s.member != nil {
		patience += election.SessionTimeout + election.HeartbeatInterval
		if lastHeartbeat := now.lease.Add(-election.SessionTimeout); time.Since(lastHeartbeat) > busyHeartbeat {
			s.member.wake()
		}
	}
	waiting, cancel := context.WithTimeout(ctx, max(patience, time.Until(now.firstElection)))
	defer cancel()
	err := s.await(waiting, func() error {
		switch {
		case s.stopped() != nil:
			return s.stopped()
		case s.leading(&s.state):
			return nil
		case s.cannotLead != nil && s.member == nil:
			return s.cannotLead
		case s.cannotLead != nil && !retryable(s.cannotLead):
			return fmt.Errorf("%w: %w", registry.ErrNoLeader, s.cannotLead)
		case s.electing || s.member == nil || s.leader == s.member.self.url():
			return errPending
		case s.leader == "":
			return fmt.Errorf("%w: no node is eligible to lead", registry.ErrNoLeader)
		}
		return &registry.NotLeaderError{URL: s.leader}
	})
	if err != nil && waiting.Err() != nil {
		return fmt.Errorf("%w: %w", registry.ErrNoLeader, cmp.Or(s.snapshot().cannotLead, errors.New("an election is under way")))
	}
	return err
}

// Append implements [registry.Log].
func (s *Store) Append(ctx context.Context, after int64, records []registry.Record) error {
	if len(records) == 0 {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	now := s.snapshot()
	b, err := fit(records, now.maxAppendBytes)
	switch {
	case err != nil:
		return err
	case now.stopped() != nil:
		return now.stopped()
	case !s.leading(&now) || now.lastForeign > after:
		return &registry.NotLeaderError{}
	}
	err = s.commit(ctx, after, b)
	if err != nil {
		s.update(func() { s.term = nil })
		now.term.end(err)
	}
	return err
}

// anyOffset lets commit write whatever has been written before.
const anyOffset = 1<<63 - 1

// commit writes one batch and waits until it is applied. The caller holds
// writing, and after an error starts a new epoch.
func (s *Store) commit(ctx context.Context, after int64, b batch) error {
	ctx, cancel := context.WithTimeout(ctx, s.config.WriteTimeout)
	defer cancel()
	first, err := s.producer.send(ctx, b)
	if err == nil && s.producer.transactional() {
		err = s.endTransaction(ctx, after, first)
	}
	if err == nil {
		err = s.readBack(ctx, after, first+int64(b.LastOffsetDelta))
	}
	switch {
	case err == nil:
		return nil
	case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return fmt.Errorf("%w: %w", registry.ErrTooLarge, err)
	case s.producer.transactional() && supplanted(err):
		return fmt.Errorf("%w: %w", &registry.NotLeaderError{}, err)
	}
	return fmt.Errorf("writing to topic %s: %w", s.topic.name, err)
}

// endTransaction commits or aborts the transaction that starts at offset first.
// It first applies everything before that offset. If another writer's record lies
// there, beyond the offset on which the write was decided, the write may clash
// with it, and is aborted.
func (s *Store) endTransaction(ctx context.Context, after, first int64) error {
	if err := s.awaitApplied(ctx, first); err != nil {
		return err
	}
	if s.snapshot().lastForeign > after {
		_ = s.producer.end(ctx, false) // Failing that, the next epoch aborts it.
		return errOvertaken
	}
	// A refusal proves nothing, as an earlier try may have committed. So unless
	// time is up, the outcome is left for readBack to find in the topic.
	err := s.producer.end(ctx, true)
	if ctx.Err() != nil && !isFenced(err) {
		return err
	}
	return nil
}

// readBack waits for the record at offset last, and checks that it was committed
// with no other writer's record between the decision and it.
func (s *Store) readBack(ctx context.Context, after, last int64) error {
	if err := s.awaitApplied(ctx, last+1); err != nil {
		return err
	}
	switch now := s.snapshot(); {
	case now.lastOwn != last && s.producer.transactional():
		return errAborted
	case now.lastOwn != last:
		return fmt.Errorf("the record written at offset %d was not read back", last)
	case now.foreignBeforeOwn > after:
		return errOvertaken
	}
	return nil
}

func (s *Store) awaitApplied(ctx context.Context, next int64) error {
	return s.await(ctx, func() error {
		if s.applied >= next {
			return nil
		}
		return cmp.Or(s.broken, errPending)
	})
}

// leadAlone has one term follow another, with no election between.
func (s *Store) leadAlone() {
	for s.running.Err() == nil {
		err := s.serveTerm(s.running)
		if s.running.Err() == nil {
			s.config.Logger.Error("a write to the schemas topic failed", "cause", err)
		}
	}
}

// serveTerm takes over and leads until ctx ends or an append fails. It returns
// the cause, once no append is under way.
func (s *Store) serveTerm(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	for {
		err := s.takeOver(ctx)
		if ctx.Err() != nil || s.member != nil && supplanted(err) {
			return cmp.Or(context.Cause(ctx), err)
		}
		s.report(&s.cannotLead, s.withAdvice(err), "this node can write again")
		if err == nil {
			break
		}
		pause := quietInterval
		if isAny(err, kerr.TransactionalIDAuthorizationFailed, kerr.TopicAuthorizationFailed) {
			pause = deniedInterval
		}
		sleep(ctx, pause)
	}
	s.update(func() { s.term, s.firstElection = &term{ctx, end}, time.Time{} })
	if s.member != nil {
		s.config.Logger.Info("this node leads")
	}
	end(s.maintain(ctx))
	s.update(func() { s.term = nil })
	// Taking the lock waits for an append that is under way.
	s.writing.Lock()
	defer s.writing.Unlock()
	return context.Cause(ctx)
}

func (s *Store) withAdvice(err error) error {
	switch {
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return fmt.Errorf("fencing needs the rights to write and describe the transactional ID %s; grant them, or run with --unfenced (%w)",
			s.config.transactionalID(), err)
	case errors.Is(err, kerr.CoordinatorNotAvailable) && s.producer.transactional():
		return fmt.Errorf("fencing needs Kafka's transactions, which are not available; with fewer than three brokers "+
			"lower transaction.state.log.replication.factor and transaction.state.log.min.isr, or run with --unfenced (%w)", err)
	}
	return err
}

// takeOver fences earlier writers, reads up to a NOOP of its own so that the
// outcome of all their writes is known, and repairs what they left.
func (s *Store) takeOver(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.await(ctx, func() error {
		if s.stopped() != nil || !s.inGroup(&s.state) {
			return errPending
		}
		return nil
	})
	if err != nil {
		return err
	}
	// The bundled broker's first term has no earlier writer, and so starts on a full disk too.
	nothingUnderWay := s.config.bundled() && s.producer.current == anonymous
	// Kafka may first have to create its transaction log, or abort a transaction.
	beginning, cancel := context.WithTimeout(ctx, 3*s.config.WriteTimeout)
	defer cancel()
	if err := s.producer.begin(beginning); err != nil {
		return fmt.Errorf("starting a producer: %w", err)
	}
	s.update(func() { s.own = s.producer.current })
	if !nothingUnderWay {
		if err := s.commit(ctx, anyOffset, newBatch([]registry.Record{s.noop})); err != nil {
			return err
		}
	}
	return s.repair(ctx)
}

// repair commits what the machine asks for. The caller holds writing.
func (s *Store) repair(ctx context.Context) error {
	s.applying.Lock()
	aborted := slices.Concat(slices.Collect(maps.Values(s.aborted))...)
	slices.SortFunc(aborted, func(a, b registry.Record) int { return cmp.Compare(a.Offset, b.Offset) })
	repairs := s.machine.Repairs(aborted)
	s.update(func() { s.needsRepair = false })
	now := s.snapshot()
	s.applying.Unlock()

	if len(repairs) > 0 {
		s.config.Logger.Info("repairing the topic", "aborted", len(aborted), "records", len(repairs))
	}
	for after := now.applied - 1; len(repairs) > 0; {
		next := repairs[:max(1, fitting(repairs, now.maxAppendBytes))]
		repairs = repairs[len(next):]
		b, err := fit(next, now.maxAppendBytes)
		if err != nil {
			s.config.Logger.Warn("a repair is larger than max.message.bytes and is left out", "key", string(next[0].Key))
			continue
		}
		if err := s.commit(ctx, after, b); err != nil {
			return err
		}
		// A decision made before the repair must be made again.
		s.update(func() { after, s.lastForeign = s.lastOwn, max(s.lastForeign, s.lastOwn) })
	}
	return nil
}

// fitting returns how many of the first records fit into room bytes.
func fitting(records []registry.Record, room int) int {
	for n, record := range records {
		room -= sizeOf(record)
		if room < 0 {
			return n
		}
	}
	return len(records)
}

// maintain runs during a term, and repairs what other writers leave. When writes
// pause on the schemas topic it appends a NOOP, as Karapace never becomes ready on
// a topic that ends in a commit marker.
func (s *Store) maintain(ctx context.Context) error {
	for seen := int64(-1); sleep(ctx, quietInterval); {
		now := s.snapshot()
		switch {
		case now.stopped() != nil:
		case now.needsRepair:
			if err := s.repairInTerm(ctx); err != nil {
				return err
			}
		case s.member != nil && now.endsInMarker && now.applied == seen:
			s.writeNoop(ctx)
		}
		seen = now.applied
	}
	return nil
}

func (s *Store) repairInTerm(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.snapshot().term == nil {
		return nil
	}
	err := s.repair(ctx)
	if err != nil {
		s.update(func() { s.term = nil })
	}
	return err
}

// writeNoop appends a NOOP outside any transaction. Nothing depends on it.
func (s *Store) writeNoop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.config.WriteTimeout)
	defer cancel()
	encoded := newBatch([]registry.Record{noop}).encode(anonymous, -1, false)
	if _, err := s.topic.produce(ctx, encoded, nil, s.config.WriteTimeout); err != nil {
		s.config.Logger.Debug("a NOOP was not written", "cause", err)
	}
}
