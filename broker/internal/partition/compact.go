package partition

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"math"
	"slices"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// progress is how far compaction has come.
type progress struct {
	// Generation is that of the newest compacted segment.
	Generation int64 `json:"generation"`
	// Below Cleaned, no key occurs twice.
	Cleaned int64 `json:"cleaned"`
	// Tombstones and markers below Horizon have been kept long enough.
	Horizon int64 `json:"horizon"`
	// Graces, oldest first, cover the tombstones and markers that are kept for
	// now. The slice is replaced, never changed.
	Graces []grace `json:"graces"`
}

// grace says that the offsets below Before were first compacted at the time Since.
// Their tombstones and markers stay for delete.retention.ms from then, so that a consumer
// which has read a record also gets to read its deletion.
type grace struct {
	Before int64 `json:"before"`
	Since  int64 `json:"since"`
}

// keyID stands for a key: 128 bits, hashed with seeds that no producer knows.
type keyID [2]uint64

// KeyCost is about the memory that compaction needs for each key.
const KeyCost = 48

// cleaning is one pass of compaction over the offsets below end.
type cleaning struct {
	log           *Log
	ctx           context.Context
	policy        *Policy
	now           int64
	producerState producerState
	progress
	end int64

	seeds  [2]maphash.Seed
	latest map[keyID]int64
	// aborts holds each producer's aborted transactions, in order.
	aborts map[int64][]Aborted
	// surviving holds the producers whose current transaction has kept a record.
	surviving      map[int64]bool
	droppedMarkers map[int64]bool
	needsGrace     bool
}

// Compact removes superseded records if the policy calls for it, taking in about
// maxKeys new keys at most. Readers and writers carry on meanwhile.
func (l *Log) Compact(ctx context.Context, maxKeys int) error {
	policy := l.policy.Load()
	if !policy.Compact {
		return nil
	}
	l.cleaning.Lock()
	defer l.cleaning.Unlock()
	l.mu.Lock()
	active, overdue, stopped := l.active(), l.activeTooOld(l.now()), l.writable() != nil
	l.mu.Unlock()
	if stopped {
		return nil
	}
	if overdue {
		err := l.roll(active)
		if err != nil {
			return ignoreClosed(err)
		}
	}
	views, bounds, err := l.views()
	if err != nil {
		return ignoreClosed(err)
	}
	defer releaseAll(views)
	c := &cleaning{log: l, ctx: ctx, policy: policy, now: l.now(), progress: l.progress}
	sealed := views[:len(views)-1]
	worthwhile := c.plan(sealed, bounds.Stable)
	if worthwhile {
		err = c.run(sealed, maxKeys)
	}
	return ignoreClosed(err)
}

// plan sets end and Horizon, and reports whether a pass is worth making.
func (c *cleaning) plan(sealed []view, stable int64) bool {
	var clean, dirty int64
	overdue := false
	for i := range sealed {
		v := &sealed[i]
		if v.Next <= c.Cleaned {
			clean += v.Size
		} else if v.Next > stable || c.policy.MinLagMillis > 0 && v.age(c.now) < c.policy.MinLagMillis {
			break
		} else {
			dirty += v.Size
			overdue = overdue || c.now-v.FirstWrite > c.policy.MaxLagMillis
		}
		c.end = v.Next
	}
	for len(c.Graces) > 0 && c.Graces[0].Before <= c.end && c.now-c.Graces[0].Since >= c.policy.TombstoneMillis {
		c.Horizon, c.Graces, overdue = c.Graces[0].Before, c.Graces[1:], true
	}
	return overdue || dirty > 0 && float64(dirty) >= c.policy.MinDirtyRatio*float64(clean+dirty)
}

func (c *cleaning) run(sealed []view, maxKeys int) error {
	c.log.mu.Lock()
	c.producerState = c.log.producerState.clone()
	c.log.mu.Unlock()
	c.seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	c.latest, c.aborts = map[keyID]int64{}, map[int64][]Aborted{}
	c.surviving, c.droppedMarkers = map[int64]bool{}, map[int64]bool{}
	for _, a := range c.producerState.Aborted {
		c.aborts[a.ProducerID] = append(c.aborts[a.ProducerID], a)
	}
	for i := 0; i < len(sealed) && sealed[i].Base < c.end; i++ {
		err := c.mapKeys(&sealed[i], maxKeys)
		if err != nil {
			return err
		}
	}
	// Oldest first, so that a tombstone never goes before what it deletes.
	for len(sealed) > 0 && sealed[0].Base < c.end {
		n, size := 1, sealed[0].Size
		for ; n < len(sealed) && sealed[n].Base < c.end && size+sealed[n].Size <= c.policy.SegmentBytes; n++ {
			size += sealed[n].Size
		}
		err := c.replace(sealed[:n])
		if err != nil {
			return err
		}
		sealed = sealed[n:]
	}
	return nil
}

func (c *cleaning) interrupted() error {
	if c.log.closed.Load() || c.ctx.Err() != nil {
		return errClosed
	}
	return nil
}

func (c *cleaning) id(key []byte) keyID {
	return keyID{maphash.Bytes(c.seeds[0], key), maphash.Bytes(c.seeds[1], key)}
}

func (c *cleaning) aborted(b batch.Batch) bool {
	aborts := c.aborts[b.ProducerID()]
	i, _ := slices.BinarySearchFunc(aborts, b.BaseOffset(), compareMarker)
	return b.Transactional() && i < len(aborts) && aborts[i].FirstOffset <= b.BaseOffset()
}

// mapKeys notes each key's latest offset, and lowers end if there are too many.
func (c *cleaning) mapKeys(v *view, maxKeys int) error {
	if v.Next <= c.Cleaned {
		return nil
	}
	return v.scan(v.seekOffset(c.Cleaned), func(b batch.Batch, _ int64) error {
		if err := c.interrupted(); err != nil || b.NextOffset() <= c.Cleaned || b.Control() || c.aborted(b) {
			return err
		}
		err := b.Each(math.MaxInt32, func(record *batch.Record) error {
			if record.Key != nil {
				c.latest[c.id(record.Key)] = record.Offset
			}
			return nil
		})
		if err == nil && len(c.latest) >= maxKeys {
			c.end = b.NextOffset()
			return errStop
		}
		return err
	})
}

// filter returns what remains of a batch, or nil. The last batch always remains,
// if only as a header, so that consumers still reach the end of the log.
func (c *cleaning) filter(b batch.Batch) (batch.Batch, error) {
	if b.BaseOffset() >= c.end {
		return b, nil
	}
	id, last, fresh := b.ProducerID(), b.NextOffset() == c.end, b.BaseOffset() >= c.Cleaned
	if b.Control() {
		needed := c.surviving[id]
		delete(c.surviving, id)
		if needed || last || c.inGrace(b.BaseOffset()) {
			c.needsGrace = c.needsGrace || fresh
			return b, nil
		}
		c.droppedMarkers[b.BaseOffset()] = true
		return nil, nil
	}
	aborted := c.aborted(b)
	kept, err := b.Filter(func(record *batch.Record) bool {
		if aborted || record.Key == nil || c.latest[c.id(record.Key)] > record.Offset {
			return false
		}
		c.needsGrace = c.needsGrace || record.Value == nil && fresh
		return record.Value != nil || c.inGrace(record.Offset)
	})
	if err != nil {
		return nil, err
	}
	if kept.Count() > 0 {
		c.surviving[id] = c.surviving[id] || b.Transactional()
		return kept, nil
	}
	if recent := c.producerState.Producers[id].Recent; last || len(recent) > 0 && recent[len(recent)-1].Offset == b.BaseOffset() {
		return kept, nil
	}
	return nil, nil
}

// inGrace reports whether a tombstone or marker must still be kept.
func (c *cleaning) inGrace(offset int64) bool { return offset >= c.Horizon }

// passOver reports whether a segment would lose nothing. If so, the pass has now been over it.
func (c *cleaning) passOver(v *view) (unchanged bool, err error) {
	trial := *c
	trial.surviving, trial.droppedMarkers = maps.Clone(c.surviving), maps.Clone(c.droppedMarkers)
	unchanged = true
	err = v.scan(entry{}, func(b batch.Batch, _ int64) error {
		kept, err := trial.filter(b)
		if err == nil && (kept == nil || kept.Count() < b.Count()) {
			unchanged = false
			return errStop
		}
		return errors.Join(err, c.interrupted())
	})
	if unchanged {
		*c = trial
	}
	return unchanged, err
}

// replace rewrites adjacent segments as one. A lone segment that would lose nothing is
// left as it is, unless it is the last of the pass, whose swap records the progress.
func (c *cleaning) replace(old []view) error {
	if len(old) == 1 && old[0].Next < c.end {
		unchanged, err := c.passOver(&old[0])
		if unchanged || err != nil {
			return err
		}
	}
	l := c.log
	c.Generation++
	s, err := openSegment(l.env.FS, l.env.FS.Create, l.dir, emptyExtent(old[0].Base, c.Generation))
	if err != nil {
		return err
	}
	err = c.rewrite(s, old)
	if err != nil {
		s.discard()
		return err
	}
	done := l.progress
	done.Generation = c.Generation
	if s.Next >= c.end {
		done = c.finished()
	}
	return l.swap(old, s, done, func(a Aborted) bool { return c.droppedMarkers[a.Marker] })
}

func (c *cleaning) rewrite(s *segment, old []view) error {
	for i := range old {
		err := old[i].scan(entry{}, func(b batch.Batch, _ int64) error {
			kept, err := c.filter(b)
			if err == nil && kept != nil {
				err = s.write(kept, c.now)
			}
			return errors.Join(err, c.interrupted())
		})
		if err != nil {
			return err
		}
	}
	last := &old[len(old)-1]
	s.Next, s.FirstWrite, s.LastWrite = last.Next, old[0].FirstWrite, last.LastWrite
	return s.sync()
}

// finished returns the progress after the whole pass.
func (c *cleaning) finished() progress {
	done := c.progress
	done.Cleaned = max(c.Cleaned, c.end)
	if c.needsGrace {
		// Graces that begin close together end together, in one pass.
		now, period, earlier := c.log.now(), c.policy.TombstoneMillis/8+1, c.Graces
		if n := len(earlier); n > 0 && earlier[n-1].Since/period == now/period {
			earlier = earlier[:n-1]
		}
		done.Graces = slices.Concat(earlier, []grace{{c.end, now}})
	}
	return done
}

// swap durably puts s in the place of old.
func (l *Log) swap(old []view, s *segment, done progress, forget func(Aborted) bool) error {
	l.committing.Lock()
	defer l.committing.Unlock()
	at := slices.Index(l.segments, old[0].segment)
	err := l.commit(func(m *manifest) {
		m.Segments = slices.Replace(m.Segments, at, at+len(old), s.extent)
		m.Aborted, m.progress = slices.DeleteFunc(m.Aborted, forget), done
	})
	if errors.Is(err, disk.ErrUncertain) {
		s.release()
		return err
	} else if err != nil {
		s.discard()
		return err
	}
	l.mu.Lock()
	l.segments = slices.Replace(l.segments, at, at+len(old), s)
	l.producerState.Aborted, l.progress = slices.DeleteFunc(l.producerState.Aborted, forget), done
	l.mu.Unlock()
	for i := range old {
		old[i].segment.discard()
	}
	return nil
}
