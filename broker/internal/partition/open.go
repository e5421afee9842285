package partition

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strings"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// tornSuffix ends the name of a file that keeps the bytes cut off after a power cut.
const tornSuffix = ".torn"

func newLog(env Env, dir string, policy Policy, m manifest) *Log {
	l := &Log{
		env: env, dir: dir, watermark: env.Watermarks.Claim(dir),
		producerState: m.producerState, progress: m.progress, watchers: map[chan<- struct{}]struct{}{},
	}
	l.SetPolicy(policy)
	return l
}

// MakeFiles durably makes the files of an empty log in dir, replacing anything there.
func MakeFiles(files disk.FS, dir string) error {
	err := disk.MakeDir(files, dir)
	if err != nil {
		return err
	}
	first, err := openSegment(files, files.Create, dir, emptyExtent(0, 0))
	if err != nil {
		return err
	}
	first.release()
	return files.SyncDir(dir)
}

// Create makes an empty log in dir, as MakeFiles does, and opens it.
func Create(env Env, dir string, policy Policy) (*Log, error) {
	err := MakeFiles(env.FS, dir)
	if err != nil {
		return nil, err
	}
	first, err := openSegment(env.FS, env.FS.Open, dir, emptyExtent(0, 0))
	if err != nil {
		return nil, err
	}
	l := newLog(env, dir, policy, emptyManifest())
	l.segments = []*segment{first}
	return l, nil
}

// Open recovers the log in dir. It cuts off a write that a crash left unfinished.
// If anything else is wrong it fails with a *DamageError, and has changed no record.
func Open(env Env, dir string, policy Policy) (*Log, error) {
	names, err := env.FS.List(dir)
	if err != nil {
		return nil, MissingAsDamage(dir, err)
	}
	// What a killed process left in the directory may not be durable yet.
	err = env.FS.SyncDir(dir)
	if err != nil {
		return nil, err
	}
	m, err := readManifest(env.FS, dir)
	if err != nil {
		return nil, err
	}
	l := newLog(env, dir, policy, m)
	l.start = max(m.Segments[0].Base, startOffset(names), l.watermark.Found.Start)
	err = l.recover(m, names)
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// recover makes every check before it changes a file.
func (l *Log) recover(m manifest, names []string) error {
	if err := l.checkManifestIsCurrent(m, names); err != nil {
		return err
	}
	err := l.openSegments(m.Segments)
	if err != nil {
		return err
	}
	err = l.recoverTail()
	if err != nil {
		return err
	}
	return l.removeLeftovers(names)
}

// checkManifestIsCurrent looks for records after the manifest's last segment. Nothing
// is written to a segment before a manifest lists it, so that manifest has been lost.
func (l *Log) checkManifestIsCurrent(m manifest, names []string) error {
	last := m.Segments[len(m.Segments)-1].name() + dataSuffix
	for _, name := range names {
		if strings.HasSuffix(name, dataSuffix) && name > last && !isEmpty(l.env.FS, filepath.Join(l.dir, name)) {
			return Damaged(filepath.Join(l.dir, manifestName), "it is missing or does not list %s", name)
		}
	}
	return nil
}

func (l *Log) openSegments(extents []extent) error {
	for i, e := range extents {
		if e.Next <= l.start && i < len(extents)-1 {
			continue // Retention has deleted it since the manifest was written.
		}
		s, err := openSegment(l.env.FS, l.env.FS.Open, l.dir, e)
		if err != nil {
			return MissingAsDamage(filepath.Join(l.dir, e.name()+dataSuffix), err)
		}
		l.segments = append(l.segments, s)
		size, err := s.data.Size()
		if err != nil {
			return err
		}
		if size < e.Size {
			return s.damage(size, fmt.Errorf("the file ends there, but held %d bytes", e.Size))
		}
	}
	return nil
}

// recoverTail replays the batches that were written after the manifest.
func (l *Log) recoverTail() error {
	active, now := l.active(), l.now()
	l.checkpointed = active.Size
	fileSize, err := active.data.Size()
	if err != nil {
		return err
	}
	tail := view{extent: extent{Base: active.Base, Next: math.MaxInt64, Size: fileSize}, segment: active}
	badBatch := tail.scan(entry{offset: active.Next, position: active.Size}, func(b batch.Batch, _ int64) error {
		active.extend(b, now)
		l.producerState.apply(b, now)
		return nil
	})
	if badBatch != nil && !IsDamage(badBatch) {
		return badBatch
	}
	if loss := l.checkNothingSyncedIsLost(); loss != nil {
		if badBatch != nil {
			return badBatch // It says more exactly what is wrong.
		}
		return loss
	}
	if badBatch != nil {
		err := l.cutTornTail(fileSize, badBatch)
		if err != nil {
			return err
		}
	}
	if fileSize != l.checkpointed {
		err := active.data.Sync()
		if err != nil {
			return err
		}
	}
	l.markSynced(entry{offset: active.Next, position: active.Size})
	return nil
}

// checkNothingSyncedIsLost compares the replayed log with the two records of how
// far it had been synced: one in the active segment's index, one in the watermarks.
func (l *Log) checkNothingSyncedIsLost() error {
	active := l.active()
	indexed, _ := active.index.get(syncedSlot)
	synced := max(indexed.offset, l.watermark.Found.End, l.start)
	if active.Next < synced {
		return active.damage(active.Size, fmt.Errorf("the log ends there, at offset %d, but had reached offset %d", active.Next, synced))
	}
	return nil
}

// cutTornTail removes what follows the active segment's last good batch, or returns
// badBatch if a crash cannot explain those bytes.
//
// A killed process leaves at most one unfinished batch, at the very end, so an intact
// batch after a bad one shows damage. Only a power cut can keep a later write and lose
// an earlier one. The bytes are then kept in a file beside the segment.
func (l *Log) cutTornTail(fileSize int64, badBatch error) error {
	active := l.active()
	w := newWindow(active.data, fileSize, wholeReadAhead)
	defer w.buffer.Release()
	later, _, err := w.findIntact(active.Size)
	if err != nil {
		return err
	}
	details := []any{"file", active.path + dataSuffix, "position", active.Size, "bytes", fileSize - active.Size}
	if later != nil {
		if !l.env.Watermarks.Rebooted() {
			return badBatch
		}
		kept := fmt.Sprintf("%s-%d%s", active.path, l.now(), tornSuffix)
		err := disk.CopyFrom(l.env.FS, active.path+dataSuffix, active.Size, kept)
		if err != nil {
			return err
		}
		details = append(details, "kept", kept)
	}
	l.env.Logger.Warn("cutting off an unfinished write", details...)
	return active.data.Truncate(active.Size)
}

// removeLeftovers deletes the files of a roll, compaction or trim that was cut short.
func (l *Log) removeLeftovers(names []string) error {
	needed := map[string]bool{startName(startOffset(names)): true}
	for _, s := range l.segments {
		needed[s.name()+dataSuffix], needed[s.name()+indexSuffix] = true, true
	}
	for _, name := range names {
		if needed[name] {
			continue
		}
		switch filepath.Ext(name) {
		case dataSuffix, indexSuffix, startSuffix, disk.TempSuffix:
			err := l.env.FS.Remove(filepath.Join(l.dir, name))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// WasWritten reports whether dir is a log that has ever held a record. A log that
// cannot be looked at counts as written.
func WasWritten(files disk.FS, dir string) bool {
	names, err := files.List(dir)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	for _, name := range names {
		if name == manifestName || !isEmpty(files, filepath.Join(dir, name)) && filepath.Ext(name) == dataSuffix {
			return true
		}
	}
	return false
}

func isEmpty(files disk.FS, path string) bool {
	file, err := files.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	size, err := file.Size()
	return err == nil && size == 0
}
