package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/registry"
)

// pollWait is how long a broker holds a fetch while nothing is written.
const pollWait = 500 * time.Millisecond

// noProducer matches no record.
var noProducer = producerEpoch{-2, -2}

// progress is how far the topic has been applied, and who wrote it.
type progress struct {
	// applied is the next offset to apply. end is Kafka's last stable offset as
	// last heard: below it, every transaction is committed or aborted.
	applied, end int64
	// endsInMarker says that the last thing read was a transaction's marker.
	endsInMarker bool

	// own is this node's producer in its current epoch, and lastOwn the offset of
	// its last committed record. lastForeign is that of any other producer's, NOOPs
	// aside: a write that was decided on an earlier offset is out of date.
	own                  producerEpoch
	lastOwn, lastForeign int64
	// foreignBeforeOwn is what lastForeign was at lastOwn.
	foreignBeforeOwn int64
	// needsRepair says that foreign or aborted records have come since the
	// machine was last asked for repairs.
	needsRepair bool
}

var noop = registry.Record{Key: []byte(`{"keytype":"NOOP","magic":0}`)}

// isNoop reports whether a record changes nothing. A NOOP with a value holds
// state of Kanon's own, such as the highest IDs, and so does not count.
func (s *Store) isNoop(e entry) bool {
	if len(e.Value) == 0 && bytes.Equal(e.Key, s.noop.Key) {
		return true
	}
	if len(e.Value) > 0 || !bytes.Contains(e.Key, []byte("NOOP")) {
		return false
	}
	var key struct{ Keytype string }
	return json.Unmarshal(e.Key, &key) == nil && key.Keytype == "NOOP"
}

// apply gives a chunk to the machine, and then publishes the progress.
func (s *Store) apply(c chunk) {
	s.applying.Lock()
	defer s.applying.Unlock()
	records := c.committed()
	if len(records) > 0 {
		s.machine.Apply(records)
	}
	s.trackAborted(c)
	nudged := false
	s.update(func() {
		if c.next > s.applied {
			s.endsInMarker = c.endsInMarker
		}
		s.applied, s.end = c.next, c.end
		for _, e := range c.entries {
			switch {
			case !e.aborted && (producerEpoch{e.ProducerID, e.ProducerEpoch}) == s.own:
				s.lastOwn, s.foreignBeforeOwn = e.Offset, s.lastForeign
			case s.isNoop(e):
				nudged = true
			case e.aborted:
				s.needsRepair = true
			default:
				s.lastForeign, s.needsRepair = e.Offset, true
			}
		}
	})
	// A node that is joining the group writes a NOOP to have the others notice.
	if nudged && s.member != nil {
		s.member.wake()
	}
}

func (s *Store) trackAborted(c chunk) {
	for _, e := range c.entries {
		if !e.aborted {
			delete(s.aborted, string(e.Key))
		} else if !s.isNoop(e) {
			record := e.record()
			record.Key, record.Value = bytes.Clone(record.Key), bytes.Clone(record.Value)
			s.aborted[string(e.Key)] = append(s.aborted[string(e.Key)], record)
		}
	}
}

// follow applies what is committed until the store closes or the topic is lost.
func (s *Store) follow(r *reader) {
	var failingSince time.Time
	wait, caughtUp := pollWait, time.Now()
	for {
		asked := time.Now()
		c, err := r.read(s.running, wait)
		switch {
		case s.running.Err() != nil || s.snapshot().broken != nil:
			return
		case errors.Is(err, errTopicLost):
			// The node stays in the election: a node restarted on the
			// emptied topic would hand out the same IDs again.
			s.report(&s.broken, err, "")
			return
		case err != nil:
			failingSince, wait = cmp.Or(failingSince, asked), 0
			if time.Since(failingSince) > s.config.WriteTimeout {
				s.report(&s.away, s.unreadable(err), "")
			}
			sleep(s.running, min(time.Since(failingSince), 2*maxRetryPause))
			continue
		case c.compacted && !s.config.bundled() && time.Since(caughtUp) > s.snapshot().tombstoneRetention+pollWait+r.timeout:
			// Compaction may have removed a tombstone before this node read it.
			s.report(&s.broken, errors.New("this node was behind for longer than delete.retention.ms and may have missed deletes; restart it"), "")
			if s.member != nil {
				s.member.stepAside()
			}
			return
		}
		s.apply(c)
		if c.next >= c.end {
			caughtUp = time.Now()
		}
		if !failingSince.IsZero() {
			failingSince, wait = time.Time{}, pollWait
			s.report(&s.away, nil, "the topic can be read again")
		}
	}
}

// unreadable describes an outage. If Kafka does not know the topic, it warns against
// a restart: the topic may yet come back, but a restart would create an empty one.
func (s *Store) unreadable(cause error) error {
	if isAny(cause, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID) {
		return lost(s.topic.name, "is unknown to Kafka")
	}
	return fmt.Errorf("cannot read topic %s from Kafka: %w", s.topic.name, cause)
}

// watchTopic keeps up with the topic's settings and its leader epoch: a broker
// that is cut off from its cluster would answer fetches for ever, with nothing.
func (s *Store) watchTopic() {
	for sleep(s.running, s.config.Election.HeartbeatInterval) {
		ctx, cancel := context.WithTimeout(s.running, s.config.WriteTimeout)
		// An outage is for follow to report.
		_, err := s.topic.findLeader(ctx)
		if errors.Is(err, errTopicLost) {
			s.report(&s.broken, err, "")
		}
		current, err := s.topic.settings(ctx)
		if err == nil {
			s.report(&s.badPolicy, checkPolicy(s.topic.name, current), "the topic's cleanup.policy is compact again")
			s.useSettings(current)
		}
		cancel()
	}
}

func (s *Store) useSettings(current settings) {
	s.update(func() {
		s.maxAppendBytes = current.maxBatchBytes() - batchHeaderSize
		s.tombstoneRetention = current.tombstoneRetention()
	})
}

// barrier is one question to Kafka for the stable end.
type barrier struct {
	answered bool
	end      int64
	err      error
}

// CatchUp asks Kafka for the stable end and waits until that is applied. One
// request is under way at a time, and callers share the next: the answer to
// one that was sent before the call could be too old.
func (s *Store) CatchUp(ctx context.Context) error {
	if s.config.bundled() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.config.WriteTimeout)
	defer cancel()
	var b *barrier
	return s.await(ctx, func() error {
		if err := cmp.Or(s.broken, s.away); err != nil {
			return err
		}
		if b == nil {
			b = s.joinBarrier()
		}
		if !b.answered || b.err == nil && s.applied < b.end {
			return errPending
		}
		return b.err
	})
}

// joinBarrier returns the barrier whose request has not been sent yet. The caller holds mu.
func (s *Store) joinBarrier() *barrier {
	if s.nextBarrier == nil {
		s.nextBarrier = new(barrier)
	}
	if !s.askingForEnd {
		s.askingForEnd = true
		s.tasks.Go(s.answerBarriers)
	}
	return s.nextBarrier
}

// answerBarriers sends one request after another until no caller waits.
func (s *Store) answerBarriers() {
	for {
		s.mu.Lock()
		b, applied := s.nextBarrier, s.applied
		s.nextBarrier, s.askingForEnd = nil, b != nil
		s.mu.Unlock()
		if b == nil {
			return
		}
		end, err := s.askForEnd(applied)
		s.update(func() {
			*b = barrier{answered: true, end: end, err: err}
			s.end = max(s.end, end)
		})
	}
}

func (s *Store) askForEnd(applied int64) (end int64, err error) {
	ctx, cancel := context.WithTimeout(s.running, s.config.WriteTimeout)
	defer cancel()
	err = retry(ctx, func() (err error) {
		end, err = s.topic.listOffset(ctx, stableEnd)
		if err == nil && end < applied {
			return fmt.Errorf("it ends at offset %d, and this node has read up to %d", end, applied)
		}
		return err
	})
	if errors.Is(err, errTopicLost) {
		s.report(&s.broken, err, "")
	}
	if err != nil {
		return 0, fmt.Errorf("cannot find the end of topic %s: %w", s.topic.name, err)
	}
	return end, nil
}
