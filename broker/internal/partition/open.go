package partition

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

func newLog(env Env, dir string, policy Policy, m manifest) *Log {
	l := &Log{env: env, dir: dir, ledger: m.ledger, progress: m.progress, watchers: map[chan<- struct{}]struct{}{}}
	l.SetPolicy(policy)
	return l
}

// Create durably makes an empty log in dir, replacing anything there.
func Create(env Env, dir string, policy Policy) (*Log, error) {
	if err := disk.MakeDir(env.FS, dir); err != nil {
		return nil, err
	}
	first, err := openSegment(env.FS, env.FS.Create, dir, emptyExtent(0, 0))
	if err != nil {
		return nil, err
	}
	if err := env.FS.SyncDir(dir); err != nil {
		first.release()
		return nil, err
	}
	l := newLog(env, dir, policy, emptyManifest())
	l.segments = []*segment{first}
	return l, nil
}

// Open recovers the log in dir. It cuts off a torn tail, and fails with a
// *DamageError rather than drop anything that is known to have been synced.
func Open(env Env, dir string, policy Policy) (*Log, error) {
	// What a killed process left in the directory may not be durable yet.
	if err := env.FS.SyncDir(dir); err != nil {
		return nil, err
	}
	names, err := env.FS.List(dir)
	if err != nil {
		return nil, err
	}
	m, err := readManifest(env.FS, dir)
	if err != nil {
		return nil, err
	}
	l := newLog(env, dir, policy, m)
	l.start = max(m.Segments[0].Base, startOffset(names))
	if err = l.openSegments(m.Segments); err == nil {
		err = l.recoverTail()
	}
	if err == nil {
		err = l.removeLeftovers(names)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Log) openSegments(extents []extent) error {
	for i, e := range extents {
		if e.Next <= l.start && i < len(extents)-1 {
			continue
		}
		s, err := openSegment(l.env.FS, l.env.FS.Open, l.dir, e)
		if err != nil {
			return err
		}
		l.segments = append(l.segments, s)
		if size, err := s.data.Size(); err != nil {
			return err
		} else if size < e.Size {
			return s.damage(size, fmt.Errorf("the file ends there, but held %d bytes", e.Size))
		}
	}
	return nil
}

// recoverTail replays the batches that the manifest does not cover.
func (l *Log) recoverTail() error {
	active, now := l.active(), l.now()
	l.checkpointed = active.Size
	size, err := active.data.Size()
	if err != nil {
		return err
	}
	tail := view{extent: extent{Base: active.Base, Next: math.MaxInt64, Size: size}, segment: active}
	err = tail.scan(entry{offset: active.Next, position: active.Size}, func(b batch.Batch, _ int64) error {
		active.extend(b, now)
		l.ledger.apply(b, now)
		return nil
	})
	if _, torn := errors.AsType[*DamageError](err); err != nil && !torn {
		return err
	}
	if mark, _ := active.index.get(syncedSlot); active.Size < mark.position {
		if err == nil {
			err = active.damage(size, fmt.Errorf("the file ends there, but held %d bytes", mark.position))
		}
		return err
	}
	if active.Size < size {
		l.env.Logger.Warn("cutting off an unfinished write", "file", active.path+dataSuffix, "position", active.Size, "bytes", size-active.Size)
		if err := active.data.Truncate(active.Size); err != nil {
			return err
		}
	}
	l.synced, l.visible = entry{offset: active.Next, position: active.Size}, active.Next
	if size == l.checkpointed {
		return nil
	}
	if err := active.data.Sync(); err != nil {
		return err
	}
	return l.finishSync(l.synced, nil)
}

// removeLeftovers deletes the files of a roll, cleaning or trim that was cut short.
func (l *Log) removeLeftovers(names []string) error {
	needed := map[string]bool{manifestName: true, startName(startOffset(names)): true}
	for _, s := range l.segments {
		needed[s.name()+dataSuffix], needed[s.name()+indexSuffix] = true, true
	}
	var leftovers []string
	for _, name := range names {
		if needed[name] {
			continue
		}
		path := filepath.Join(l.dir, name)
		// Nothing is written to a segment before the manifest lists it.
		if strings.HasSuffix(name, dataSuffix) && name > l.active().name()+dataSuffix && !l.isEmpty(path) {
			return &DamageError{filepath.Join(l.dir, manifestName), 0, fmt.Errorf("it is missing or does not list %s", name)}
		}
		switch filepath.Ext(name) {
		case dataSuffix, indexSuffix, startSuffix, disk.TempSuffix:
			leftovers = append(leftovers, path)
		}
	}
	for _, path := range leftovers {
		if err := l.env.FS.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) isEmpty(path string) bool {
	file, err := l.env.FS.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	size, err := file.Size()
	return err == nil && size == 0
}
