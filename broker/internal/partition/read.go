package partition

import (
	"errors"
	"io"
	"math"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// Bounds are a log's offsets as readers see them.
type Bounds struct{ Start, Stable, End int64 }

// Limit is where a reader must stop.
func (b Bounds) Limit(committedOnly bool) int64 {
	if committedOnly {
		return b.Stable
	}
	return b.End
}

// Bounds returns the log's offsets.
func (l *Log) Bounds() Bounds {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bounds()
}

func (l *Log) bounds() Bounds {
	return Bounds{l.start, max(l.start, l.producerState.stable(l.visible)), l.visible}
}

// Size returns the bytes that the log's batches take.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return totalSize(l.segments)
}

func totalSize(segments []*segment) (size int64) {
	for _, s := range segments {
		size += s.Size
	}
	return size
}

// Query asks for the batches from the one that holds Offset, or else the next.
type Query struct {
	Offset        int64
	MaxBytes      int64
	CommittedOnly bool
	// AtLeastOne returns the first batch even if it is over MaxBytes.
	AtLeastOne bool
}

// Slice is whole batches, left in their file until it is sent. It must be released.
type Slice struct {
	Bounds
	Size int64
	// More says that further batches could be read at once.
	More bool
	// Aborted is set if only committed records were asked for.
	Aborted []Aborted

	segment  *segment
	position int64
}

// Release lets the slice's file be deleted.
func (s *Slice) Release() {
	if s.segment != nil {
		s.segment.release()
		s.segment = nil
	}
}

// AppendTo appends the batches to dst.
func (s *Slice) AppendTo(dst []byte) ([]byte, error) {
	if s.Size == 0 {
		return dst, nil
	}
	end := len(dst) + int(s.Size)
	dst = slices.Grow(dst, int(s.Size))
	_, err := s.segment.data.ReadAt(dst[len(dst):end], s.position)
	return dst[:end], err
}

// Send writes the batches to w.
func (s *Slice) Send(w io.Writer) error { return disk.Send(w, s.segment.data, s.position, s.Size) }

// segmentFrom returns the first segment that covers offset or a later one.
func (l *Log) segmentFrom(offset int64) *segment {
	i := sort.Search(len(l.segments)-1, func(i int) bool { return l.segments[i].Next > offset })
	return l.segments[i]
}

// Read answers a query from one segment.
func (l *Log) Read(q Query) (Slice, error) {
	for {
		l.mu.Lock()
		slice := Slice{Bounds: l.bounds()}
		limit := slice.Limit(q.CommittedOnly)
		var err error
		if l.closed.Load() {
			err = errClosed
		} else if q.Offset < l.start || q.Offset > l.active().Next {
			err = kerr.OffsetOutOfRange
		}
		if err != nil || q.Offset >= limit {
			l.mu.Unlock()
			return slice, err
		}
		v, generation := l.segmentFrom(q.Offset).view(), l.progress.Generation
		l.mu.Unlock()

		first, end, err := v.choose(q, limit)
		if err == nil && end.position > first.position {
			slice.segment, slice.position, slice.Size = v.segment, first.position, end.position-first.position
			slice.More = end.offset < limit
			if !q.CommittedOnly || l.listAborted(&slice, q.Offset, end.offset, generation) {
				return slice, nil
			}
			v.release()
			continue
		}
		v.release()
		if err != nil || first.position < v.Size {
			l.reportDamage(&v, err)
			return slice, err
		}
		q.Offset = v.Next // Compaction removed the rest of this segment.
	}
}

// listAborted completes a slice, unless a cleaning or trim since it was chosen
// may have dropped transactions that the slice still holds.
func (l *Log) listAborted(slice *Slice, start, end, generation int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	slice.Aborted = l.producerState.abortedBetween(start, end)
	return generation == l.progress.Generation && start >= l.start
}

func (l *Log) reportDamage(v *view, err error) {
	if err != nil && !v.segment.reported.Swap(true) {
		l.env.Logger.Error("a partition cannot be read", "error", err)
	}
}

// choose finds where the answer to a query starts and ends, below the offset limit.
// Batches from before the last start are compared with their checksums the first time
// that they are read. For all others it reads at most the headers.
func (v *view) choose(q Query, limit int64) (first, end entry, err error) {
	first = entry{position: v.Size}
	var firstSize int64
	err = v.scanHeaders(v.seekOffset(q.Offset), func(b batch.Batch, position int64) error {
		if b.NextOffset() <= q.Offset {
			return nil
		}
		first, firstSize = entry{offset: b.BaseOffset(), position: position}, b.Size()
		return errStop
	})
	if q.AtLeastOne {
		q.MaxBytes = max(q.MaxBytes, firstSize)
	}
	if err != nil || firstSize == 0 || firstSize > q.MaxBytes {
		return first, first, err
	}
	lastPosition := first.position + q.MaxBytes
	s, from, whole := v.segment, first, false
	checked := s.checked.Load()
	switch {
	case first.position < s.inherited && checked < min(lastPosition, s.inherited):
		whole = true
	case v.Size <= lastPosition && v.Next <= limit:
		return first, entry{offset: v.Next, position: v.Size}, nil
	default:
		if e := v.seek(func(e entry) bool { return e.position > lastPosition || e.offset > limit }); e.position > from.position {
			from = e
		}
	}
	end = from
	err = v.walk(from, whole, func(b batch.Batch, position int64) error {
		if position+b.Size() > lastPosition || b.BaseOffset() >= limit {
			return errStop
		}
		end = entry{offset: b.NextOffset(), position: position + b.Size()}
		return nil
	})
	if whole && first.position <= checked && end.position > checked {
		s.checked.CompareAndSwap(checked, end.position)
	}
	if end.position > first.position {
		err = nil // The next read starts at the damage and reports it.
	}
	return first, end, err
}

// views returns the segments as they are now, for releaseAll to release.
func (l *Log) views() ([]view, Bounds, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed.Load() {
		return nil, Bounds{}, errClosed
	}
	views := make([]view, len(l.segments))
	for i, s := range l.segments {
		views[i] = s.view()
	}
	return views, l.bounds(), nil
}

func releaseAll(views []view) {
	for i := range views {
		views[i].release()
	}
}

// Scan calls visit with every stored batch, checked against its checksum. The
// batch is valid only during the call.
func (l *Log) Scan(visit func(batch.Batch) error) error {
	views, _, err := l.views()
	defer releaseAll(views)
	for i := 0; err == nil && i < len(views); i++ {
		v := &views[i]
		err = v.scan(entry{}, func(b batch.Batch, _ int64) error { return visit(b) })
		if err == nil {
			v.segment.checked.Store(v.Size)
		}
	}
	return err
}

// Stamp is a record's offset and timestamp.
type Stamp struct{ Offset, Timestamp int64 }

// NoRecord is the answer to a search that finds nothing.
var NoRecord = Stamp{-1, -1}

// FindTime returns the first record whose timestamp is at or after a time.
func (l *Log) FindTime(timestamp int64, committedOnly bool) (Stamp, error) {
	views, bounds, err := l.views()
	defer releaseAll(views)
	found := NoRecord
	for i := 0; err == nil && found == NoRecord && i < len(views); i++ {
		err = views[i].eachSince(&timestamp, bounds.Start, bounds.Limit(committedOnly), func(record Stamp) error {
			found = record
			return errStop
		})
	}
	return found, err
}

// FindLatest returns the first record that has the largest timestamp.
func (l *Log) FindLatest(committedOnly bool) (Stamp, error) {
	views, bounds, err := l.views()
	defer releaseAll(views)
	var largest int64
	for i := range views {
		largest = max(largest, views[i].MaxTimestamp)
	}
	// The largest stored timestamp may be out of bounds.
	found := NoRecord
	for _, floor := range []int64{largest, 0} {
		for i := 0; err == nil && i < len(views); i++ {
			err = views[i].eachSince(&floor, bounds.Start, bounds.Limit(committedOnly), func(record Stamp) error {
				if record.Timestamp > found.Timestamp {
					found, floor = record, record.Timestamp
				}
				return nil
			})
		}
		if found != NoRecord {
			break
		}
	}
	return found, err
}

// eachSince visits the records from start up to end whose timestamps are at
// least *floor, which visit may raise. Markers count, as they do in Kafka.
func (v *view) eachSince(floor *int64, start, end int64, visit func(Stamp) error) error {
	if v.MaxTimestamp < *floor {
		return nil
	}
	from := v.seek(func(e entry) bool { return e.timeBefore >= *floor && e.offset > start })
	return v.scan(from, func(b batch.Batch, _ int64) error {
		if b.BaseOffset() >= end {
			return errStop
		}
		if b.MaxTimestamp() < *floor {
			return nil
		}
		return b.Each(math.MaxInt32, func(record *batch.Record) error {
			if record.Offset < start || record.Timestamp < *floor {
				return nil
			}
			return visit(Stamp{record.Offset, record.Timestamp})
		})
	})
}

// ignoreClosed drops the error of background work on a log that was deleted.
func ignoreClosed(err error) error {
	if errors.Is(err, errClosed) {
		return nil
	}
	return err
}
