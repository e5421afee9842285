package partition

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync/atomic"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

const (
	dataSuffix  = ".log"
	indexSuffix = ".index"
)

// extent is a segment's offsets, size and times, as the manifest records them.
// Times are in milliseconds.
type extent struct {
	// The segment covers the offsets from Base up to Next.
	Base int64 `json:"base"`
	Next int64 `json:"next"`
	// Generation tells a compacted segment's files from those it replaces.
	Generation   int64 `json:"generation"`
	Size         int64 `json:"size"`
	IndexEntries int64 `json:"indexEntries"`
	MaxTimestamp int64 `json:"maxTimestamp"`
	FirstWrite   int64 `json:"firstWrite"`
	LastWrite    int64 `json:"lastWrite"`
}

func emptyExtent(base, generation int64) extent {
	return extent{Base: base, Next: base, Generation: generation, MaxTimestamp: -1}
}

func (e extent) name() string { return fmt.Sprintf("%020d-%d", e.Base, e.Generation) }

// age is the time since the latest timestamp, or since the last write if no
// record has one.
func (e extent) age(now int64) int64 {
	if e.MaxTimestamp < 0 {
		return now - e.LastWrite
	}
	return now - e.MaxTimestamp
}

// segment is a file of batches, exactly as consumers get them, and its index.
type segment struct {
	// extent and lastEntry change under the log's lock.
	extent
	lastEntry entry

	fs    disk.FS
	path  string // Without a suffix.
	data  disk.File
	index index
	// The bytes from checked up to inherited were written before the log was
	// opened, and have not been compared with their checksums since.
	checked   atomic.Int64
	inherited int64
	// users counts the log and its readers. The last closes the files, and
	// deletes them if they are obsolete.
	users    atomic.Int32
	obsolete atomic.Bool
	// reported is set once a failed read has been logged.
	reported atomic.Bool
}

// openSegment opens a segment's files with open, which is fs.Open or fs.Create.
func openSegment(files disk.FS, open func(string) (disk.File, error), dir string, e extent) (*segment, error) {
	s := &segment{extent: e, fs: files, path: filepath.Join(dir, e.name()), inherited: e.Size}
	var err error
	s.data, err = open(s.path + dataSuffix)
	if err != nil {
		return nil, err
	}
	s.index.file, err = open(s.path + indexSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		s.index.file, err = files.Create(s.path + indexSuffix) // Reads only get slower.
	}
	if err != nil {
		return nil, errors.Join(err, s.data.Close())
	}
	s.users.Store(1)
	return s, nil
}

func (s *segment) release() {
	if s.users.Add(-1) > 0 {
		return
	}
	// What matters has been synced, and the next Open deletes what is left over.
	_, _ = s.data.Close(), s.index.file.Close()
	if s.obsolete.Load() {
		_, _ = s.fs.Remove(s.path+dataSuffix), s.fs.Remove(s.path+indexSuffix)
	}
}

// sync makes a new segment's files and their names durable.
func (s *segment) sync() error {
	return errors.Join(s.data.Sync(), s.index.file.Sync(), s.fs.SyncDir(filepath.Dir(s.path)))
}

// discard has the files deleted once the last reader is done with them.
func (s *segment) discard() {
	s.obsolete.Store(true)
	s.release()
}

func (s *segment) write(b batch.Batch, now int64) error {
	_, err := s.data.WriteAt(b, s.Size)
	if err != nil {
		return err
	}
	s.extend(b, now)
	return nil
}

// extend accounts for a batch that lies at the segment's end.
func (s *segment) extend(b batch.Batch, now int64) {
	if s.Size-s.lastEntry.position >= indexInterval {
		// An entry that cannot be written only makes the index sparser.
		e := entry{b.BaseOffset(), s.MaxTimestamp, s.Size}
		err := s.index.put(s.IndexEntries, e)
		if err == nil {
			s.lastEntry = e
			s.IndexEntries++
		}
	}
	if s.Size == 0 {
		s.FirstWrite = now
	}
	s.Size += b.Size()
	s.Next, s.MaxTimestamp, s.LastWrite = b.NextOffset(), max(s.MaxTimestamp, b.MaxTimestamp()), now
}

func (s *segment) damage(position int64, cause error) error {
	return &DamageError{s.path + dataSuffix, position, cause}
}

// view is a segment as it was at one moment. It can be read without the log's
// lock, and must be released.
type view struct {
	extent
	lastEntry entry
	segment   *segment
}

func (s *segment) view() view {
	s.users.Add(1)
	return view{s.extent, s.lastEntry, s}
}

func (v *view) release() { v.segment.release() }

// errStop ends a scan early, without failure.
var errStop = errors.New("stop scanning")

// scan calls visit with each batch from an index entry on, checked against its
// checksum. The batch is valid only during the call.
func (v *view) scan(from entry, visit func(b batch.Batch, position int64) error) error {
	return v.walk(from, true, visit)
}

// scanHeaders is scan, but reads only the batches' headers.
func (v *view) scanHeaders(from entry, visit func(b batch.Batch, position int64) error) error {
	return v.walk(from, false, visit)
}

func (v *view) walk(from entry, whole bool, visit func(batch.Batch, int64) error) error {
	w := newWindow(v.segment.data, v.Size, headerReadAhead)
	defer w.buffer.Release()
	if whole {
		w.readAhead = wholeReadAhead
	}
	for position, next := from.position, max(from.offset, v.Base); position < v.Size; {
		b, err := v.batchAt(&w, position, next, whole)
		if err == nil {
			err = visit(b, position)
		}
		if errors.Is(err, errStop) {
			return nil
		} else if err != nil {
			return err
		}
		position, next = position+b.Size(), b.NextOffset()
	}
	return nil
}

// batchAt reads the batch at a position, which follows the offsets before next.
func (v *view) batchAt(w *window, position, next int64, whole bool) (batch.Batch, error) {
	b, err := w.read(position, batch.HeaderSize)
	if err == nil {
		if err := b.CheckHeader(); err != nil {
			return nil, v.segment.damage(position, err)
		}
		// No checksum covers the leader epoch or the base offset. Only compaction and
		// salvage leave gaps between offsets, and they raise the generation.
		if !b.Placed() {
			return nil, v.segment.damage(position, errors.New("the batch's leader epoch is not 0"))
		}
		if b.BaseOffset() < next || b.BaseOffset() >= v.Next || b.BaseOffset() > next && v.Generation == 0 {
			return nil, v.segment.damage(position, fmt.Errorf("offset %d stands where %d should", b.BaseOffset(), next))
		}
		if whole || position+b.Size() > v.Size {
			b, err = w.read(position, b.Size())
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, v.segment.damage(position, errors.New("the batch runs past the end of the file"))
	case err == nil && whole && !b.Intact():
		return nil, v.segment.damage(position, errors.New("the batch does not match its checksum"))
	}
	return b, err
}
