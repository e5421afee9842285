package partition

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// Range is the offsets from From up to, and not including, To.
type Range struct{ From, To int64 }

// Survey is what a full read of a log's files has found.
type Survey struct {
	// Damage says what is wrong. It is nil for a sound log.
	Damage error
	// Lost holds the offsets whose records, if they had any, cannot be recovered.
	Lost []Range
	// InDoubt says that a transaction was open where offsets were lost, so the
	// marker that committed or aborted it may be among them.
	InDoubt bool

	env Env
	dir string
	// names lists the directory, and sources the segment files worth reading, in order.
	names   []string
	sources []source
	// start and end are the log's bounds by all that is known of it, and generation
	// is the highest that any file has.
	start, end, generation int64
}

// source is a segment file to recover batches from.
type source struct {
	// extent has only the Base and Generation of the file's name, unless listed says
	// that it is the manifest's entry for a sealed segment.
	extent
	listed bool
	// from is the first offset that earlier sources have not covered, and limit is
	// an offset that no batch of this file can pass.
	from, limit int64
	// sound says that the file is nothing but intact batches in their right places.
	sound bool
}

// Inspect reads all of the log in dir and changes nothing.
func Inspect(env Env, dir string) (*Survey, error) {
	s := &Survey{env: env, dir: dir}
	err := s.scanSound(func(batch.Batch) error { return nil })
	if !IsDamage(err) {
		return s, err
	}
	s.Damage = err
	if err := s.findSources(); err != nil {
		return nil, err
	}
	return s, s.findLosses()
}

// scanSound reads the log as a start would find it.
func (s *Survey) scanSound(visit func(batch.Batch) error) error {
	env := s.env
	env.FS, env.Logger = disk.ReadOnly(env.FS), slog.New(slog.DiscardHandler)
	l, err := Open(env, s.dir, Policy{})
	if err != nil {
		return err
	}
	defer l.Close()
	return l.Scan(visit)
}

// Scan calls visit with every batch that the log holds once it is repaired.
func (s *Survey) Scan(visit func(batch.Batch) error) error {
	if s.Damage == nil {
		return s.scanSound(visit)
	}
	for _, src := range s.sources {
		_, _, err := s.read(src, func(b batch.Batch, _ bool) error { return visit(b) })
		if err != nil {
			return err
		}
	}
	return nil
}

// findSources chooses the segment files to read, and takes the log's bounds from
// every file that knows of them.
func (s *Survey) findSources() (err error) {
	s.names, err = s.env.FS.List(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	m, err := readManifest(s.env.FS, s.dir)
	if err != nil && !IsDamage(err) {
		return err
	}
	mark, active := s.env.Watermarks.Claim(s.dir).Found, m.Segments[len(m.Segments)-1]
	s.start = max(m.Segments[0].Base, startOffset(s.names), mark.Start)
	s.end, s.generation = max(s.start, mark.End, active.Next), m.Generation

	// If all that the manifest lists is there, the other files before its active
	// segment are leftovers of a compaction, and would only repeat records.
	sealed, complete := map[string]extent{}, true
	for _, e := range m.Segments[:len(m.Segments)-1] {
		sealed[e.name()] = e
		complete = complete && (e.Next <= s.start || slices.Contains(s.names, e.name()+dataSuffix))
	}
	for _, name := range s.names {
		e, ok := parseSegmentName(name)
		if !ok {
			continue
		}
		s.end, s.generation = max(s.end, e.Base), max(s.generation, e.Generation)
		if filepath.Ext(name) == indexSuffix {
			s.end = max(s.end, s.syncedOffset(name))
		} else if entry, listed := sealed[e.name()]; listed {
			s.sources = append(s.sources, source{extent: entry, listed: true, limit: entry.Next})
		} else if !complete || e.Base >= active.Base {
			s.sources = append(s.sources, source{extent: e, limit: math.MaxInt64 / 2})
		}
	}
	slices.SortFunc(s.sources, func(a, b source) int {
		return cmp.Or(cmp.Compare(a.Base, b.Base), cmp.Compare(b.Generation, a.Generation))
	})
	s.limitUnlistedSources()
	return nil
}

// limitUnlistedSources ends each file where a later one must begin. Compaction may
// have merged a file with those after it of a lower generation, but not with the last.
func (s *Survey) limitUnlistedSources() {
	for i := range s.sources {
		src := &s.sources[i]
		for j := i + 1; j < len(s.sources) && !src.listed; j++ {
			if later := s.sources[j]; later.Base > src.Base && (later.Generation >= src.Generation || j == len(s.sources)-1) {
				src.limit = later.Base
				break
			}
		}
	}
}

func parseSegmentName(name string) (e extent, ok bool) {
	suffix := filepath.Ext(name)
	_, err := fmt.Sscanf(strings.TrimSuffix(name, suffix), "%d-%d", &e.Base, &e.Generation)
	return e, err == nil && name == e.name()+suffix && (suffix == dataSuffix || suffix == indexSuffix)
}

// syncedOffset returns how far an index file says that its segment was synced, or 0.
func (s *Survey) syncedOffset(name string) int64 {
	file, err := s.env.FS.Open(filepath.Join(s.dir, name))
	if err != nil {
		return 0
	}
	defer file.Close()
	synced, _ := index{file}.get(syncedSlot)
	return synced.offset
}

// findLosses reads every source, and notes the offsets that none of them covers.
func (s *Survey) findLosses() error {
	transactions := emptyManifest().producerState
	var next int64
	loseUpTo := func(offset int64) {
		if from := max(next, s.start); from < offset {
			s.Lost = append(s.Lost, Range{from, offset})
			s.InDoubt = s.InDoubt || len(transactions.Open) > 0
		}
		next = max(next, offset)
	}
	for i := range s.sources {
		src := &s.sources[i]
		loseUpTo(src.Base)
		src.from = next
		size, sound, err := s.read(*src, func(b batch.Batch, afterDamage bool) error {
			if afterDamage {
				loseUpTo(b.BaseOffset())
			}
			next = b.NextOffset()
			transactions.apply(b, 0)
			return nil
		})
		if err != nil {
			return err
		}
		src.sound = sound && (!src.listed || size == src.Size)
		if src.sound && src.listed {
			next = max(next, src.Next) // Compaction removed whatever lay between.
		}
	}
	loseUpTo(s.end)
	s.end = next
	return nil
}

// read calls visit with each intact batch of a source, saying whether damaged bytes
// came just before it. It returns the file's size, and whether the file is sound.
func (s *Survey) read(src source, visit func(b batch.Batch, afterDamage bool) error) (size int64, sound bool, err error) {
	file, err := s.env.FS.Open(filepath.Join(s.dir, src.name()+dataSuffix))
	if err != nil {
		return 0, false, err
	}
	defer file.Close()
	size, err = file.Size()
	if err != nil {
		return 0, false, err
	}
	w := newWindow(file, size, wholeReadAhead)
	defer w.buffer.Release()
	sound = src.from == src.Base
	for position, next := int64(0), src.Base; position < size; {
		b, found, err := w.findIntact(position)
		if b == nil {
			return size, false, err
		}
		afterDamage := found > position
		position = found + b.Size()
		// No checksum covers the base offset, so it is checked against its neighbours.
		mayFollowGap := afterDamage || src.Generation > 0
		if b.BaseOffset() != next && (!mayFollowGap || !fitsAfterGap(b, next, src.limit, file, position)) {
			b.Place(next)
			sound = false
		}
		next, sound = b.NextOffset(), sound && !afterDamage
		if b.BaseOffset() < src.from {
			continue
		}
		if err := visit(b, afterDamage); err != nil {
			return size, false, err
		}
	}
	return size, sound, nil
}

// fitsAfterGap reports whether a batch's offsets lie between next and limit, and
// before those of the batch at the position following.
func fitsAfterGap(b batch.Batch, next, limit int64, file disk.File, following int64) bool {
	if b.BaseOffset() < next || b.BaseOffset() >= limit || b.NextOffset() > limit {
		return false
	}
	header := make(batch.Batch, batch.HeaderSize)
	_, err := file.ReadAt(header, following)
	return err != nil || !header.Placed() || header.BaseOffset() < next || header.BaseOffset() >= b.NextOffset()
}
