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

// quietInterval is how often a leader sees whether the topic needs tidying.
const quietInterval = 500 * time.Millisecond

// term is one producer epoch of a leader. The first failed append ends it.
type term struct {
	end context.CancelCauseFunc
}

var (
	errOvertaken = errors.New("another writer has written to the schemas topic")
	errAborted   = errors.New("the transaction was aborted")
)

// supplanted reports whether err says that another writer is at work.
func supplanted(err error) bool { return deposed(err) || isAny(err, errOvertaken, errAborted) }

// inGroup is false once the group may have given this node up.
func (s *Store) inGroup(now *state) bool { return s.member == nil || time.Now().Before(now.lease) }

func (s *Store) leading(now *state) bool { return now.term != nil && s.inGroup(now) }

// Lead implements [registry.Log].
func (s *Store) Lead(ctx context.Context) error {
	now := s.snapshot()
	if now.stopped() == nil && s.leading(&now) {
		return nil
	}
	patience := s.config.WriteTimeout
	if election := s.config.Election; election != nil {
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
		case s.cannotLead != nil && !transient(s.cannotLead):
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
	switch size := sizeOf(records...); {
	case size > now.maxAppendBytes:
		return fmt.Errorf("%w: it takes %d bytes, and max.message.bytes allows %d", registry.ErrTooLarge, size, now.maxAppendBytes)
	case now.stopped() != nil:
		return now.stopped()
	case !s.leading(&now) || now.lastForeign > after:
		return &registry.NotLeaderError{}
	}
	err := s.commit(ctx, after, records)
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
func (s *Store) commit(ctx context.Context, after int64, records []registry.Record) error {
	ctx, cancel := context.WithTimeout(ctx, s.config.WriteTimeout)
	defer cancel()
	first, err := s.producer.send(ctx, records)
	if err == nil && s.producer.fenced() {
		err = s.decide(ctx, after, first)
	}
	if err == nil {
		err = s.readBack(ctx, after, first+int64(len(records))-1)
	}
	switch {
	case err == nil:
		return nil
	case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return fmt.Errorf("%w: %w", registry.ErrTooLarge, err)
	case s.producer.fenced() && supplanted(err):
		return fmt.Errorf("%w: %w", &registry.NotLeaderError{}, err)
	}
	return fmt.Errorf("writing to topic %s: %w", s.topic.name, err)
}

// decide ends the transaction that starts at offset first. An open transaction
// holds the stable end back, so everything before it can be seen, and a
// decision that another writer has overtaken is never committed.
func (s *Store) decide(ctx context.Context, after, first int64) error {
	if err := s.awaitApplied(ctx, first); err != nil {
		return err
	}
	if s.snapshot().lastForeign > after {
		_ = s.producer.end(ctx, false) // Failing that, the next epoch aborts it.
		return errOvertaken
	}
	// Whatever the coordinator says, an earlier try may have reached it, so
	// only the topic can tell the outcome.
	if err := s.producer.end(ctx, true); ctx.Err() != nil && !deposed(err) {
		return err
	}
	return nil
}

// readBack waits for the record at offset last, and checks that it counts.
func (s *Store) readBack(ctx context.Context, after, last int64) error {
	if err := s.awaitApplied(ctx, last+1); err != nil {
		return err
	}
	switch now := s.snapshot(); {
	case now.lastOwn != last && s.producer.fenced():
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
		if err := s.serveTerm(s.running); s.running.Err() == nil {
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
		if s.report(&s.cannotLead, s.withAdvice(err), "this node can write again"); err == nil {
			break
		}
		sleep(ctx, quietInterval)
	}
	s.update(func() { s.term, s.firstElection = &term{end}, time.Time{} })
	if s.member != nil {
		s.config.Logger.Info("this node leads")
	}
	end(s.tidy(ctx))
	s.update(func() { s.term = nil })
	s.writing.Lock()
	defer s.writing.Unlock()
	return context.Cause(ctx)
}

func (s *Store) withAdvice(err error) error {
	switch {
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return fmt.Errorf("fencing needs the rights to write and describe the transactional ID %s; grant them, or run with --unfenced (%w)",
			s.config.transactionalID(), err)
	case errors.Is(err, kerr.CoordinatorNotAvailable) && s.producer.fenced():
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
	if err := s.await(ctx, func() error {
		if s.stopped() != nil || !s.inGroup(&s.state) {
			return errPending
		}
		return nil
	}); err != nil {
		return err
	}
	nothingUnderWay := s.member == nil && s.producer.writer == anonymous
	// Kafka may first have to create its transaction log, or abort a transaction.
	beginning, cancel := context.WithTimeout(ctx, 3*s.config.WriteTimeout)
	defer cancel()
	if err := s.producer.begin(beginning); err != nil {
		return fmt.Errorf("starting a producer: %w", err)
	}
	s.update(func() { s.own = s.producer.writer })
	if !nothingUnderWay {
		if err := s.commit(ctx, anyOffset, []registry.Record{noop}); err != nil {
			return err
		}
	}
	return s.repair(ctx)
}

// repair commits what the machine asks for. The caller holds writing.
func (s *Store) repair(ctx context.Context) error {
	s.applying.Lock()
	voided := slices.Concat(slices.Collect(maps.Values(s.voided))...)
	slices.SortFunc(voided, func(a, b registry.Record) int { return cmp.Compare(a.Offset, b.Offset) })
	repairs := s.machine.Repairs(voided)
	s.update(func() { s.unchecked = false })
	now := s.snapshot()
	s.applying.Unlock()

	if len(repairs) > 0 {
		s.config.Logger.Info("repairing the topic", "aborted", len(voided), "records", len(repairs))
	}
	for after := now.applied - 1; len(repairs) > 0; {
		n := fitting(repairs, now.maxAppendBytes)
		if n == 0 {
			s.config.Logger.Warn("a repair is larger than max.message.bytes and is left out", "key", string(repairs[0].Key))
			repairs = repairs[1:]
			continue
		}
		if err := s.commit(ctx, after, repairs[:n]); err != nil {
			return err
		}
		// A decision made before the repair must be made again.
		s.update(func() { after, s.lastForeign = s.lastOwn, max(s.lastForeign, s.lastOwn) })
		repairs = repairs[n:]
	}
	return nil
}

// fitting returns how many of the first records one batch holds.
func fitting(records []registry.Record, room int) int {
	for n, record := range records {
		if room -= sizeOf(record); room < 0 {
			return n
		}
	}
	return len(records)
}

// tidy repairs what other writers leave during a term, and ends a quiet topic
// with a plain record: Karapace never becomes ready behind a commit marker.
func (s *Store) tidy(ctx context.Context) error {
	for seen := int64(-1); sleep(ctx, quietInterval); {
		now := s.snapshot()
		switch {
		case now.stopped() != nil:
		case now.unchecked:
			if err := s.repairInTerm(ctx); err != nil {
				return err
			}
		case now.endsInMarker && now.applied == seen:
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
	batch := encodeBatch([]registry.Record{noop}, anonymous, -1, false)
	if _, err := s.topic.produce(ctx, batch, nil, s.config.WriteTimeout); err != nil {
		s.config.Logger.Debug("a NOOP was not written", "cause", err)
	}
}
