package partition

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/broker/internal/disk"
)

// A log's start offset is the name of an empty file, which even a full disk has
// room for. The highest counts.
const startSuffix = ".start"

func startName(offset int64) string { return fmt.Sprintf("%020d%s", offset, startSuffix) }

func startOffset(names []string) (start int64) {
	for _, name := range names {
		if digits, ok := strings.CutSuffix(name, startSuffix); ok {
			if offset, err := strconv.ParseInt(digits, 10, 64); err == nil {
				start = max(start, offset)
			}
		}
	}
	return start
}

// Trim durably deletes the records before an offset, or all of them for -1, and
// returns the log's start.
func (l *Log) Trim(offset int64) (int64, error) {
	l.cleaning.Lock()
	defer l.cleaning.Unlock()
	end := l.Bounds().End
	if offset == -1 {
		offset = end
	}
	if offset < 0 || offset > end {
		return -1, kerr.OffsetOutOfRange
	}
	if err := l.trim(offset); err != nil {
		return -1, err
	}
	return l.Bounds().Start, nil
}

func (l *Log) trim(offset int64) error {
	l.committing.Lock()
	defer l.committing.Unlock()
	l.mu.Lock()
	old, err := l.start, l.writable()
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if offset > old {
		err := l.recordStart(offset)
		if err != nil {
			return err
		}
		_ = l.env.FS.Remove(filepath.Join(l.dir, startName(old))) // Else the next Open does.
	}
	l.mu.Lock()
	if offset > old {
		l.start = offset
		l.putWatermark()
	}
	n := slices.Index(l.segments, l.segmentFrom(l.start))
	dropped := l.segments[:n]
	l.segments = slices.Clone(l.segments[n:])
	l.producerState.Aborted = slices.DeleteFunc(l.producerState.Aborted, func(a Aborted) bool { return a.Marker < l.start })
	l.mu.Unlock()
	for _, s := range dropped {
		s.discard()
	}
	return nil
}

func (l *Log) recordStart(offset int64) error {
	err := l.Sync(offset)
	if err != nil {
		return err
	}
	return writeStart(l.env.FS, l.dir, offset)
}

// writeStart durably records a log's start offset.
func writeStart(files disk.FS, dir string, offset int64) error {
	file, err := files.Create(filepath.Join(dir, startName(offset)))
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), files.SyncDir(dir))
}

// Expire deletes the segments that retention no longer covers, and forgets the
// producers that have been idle for producerMillis.
func (l *Log) Expire(producerMillis int64) error {
	l.cleaning.Lock()
	defer l.cleaning.Unlock()
	l.mu.Lock()
	l.producerState.forgetIdle(l.now() - producerMillis)
	start, active, stopped := l.retainedFrom(), l.active(), l.writable() != nil
	spent := active.Next <= start
	l.mu.Unlock()
	if stopped {
		return nil
	}
	// Sealed segments go first, to make room for the roll.
	err := l.trim(start)
	if err == nil && spent {
		err = l.roll(active)
		if err == nil {
			err = l.trim(start)
		}
	}
	return ignoreClosed(err)
}

// retainedFrom returns the offset at which the policy would have the log start.
func (l *Log) retainedFrom() int64 {
	policy, now, size, start := l.policy.Load(), l.now(), totalSize(l.segments), l.start
	if !policy.Delete {
		return start
	}
	for _, s := range l.segments {
		size -= s.Size
		tooOld := policy.RetentionMillis >= 0 && s.age(now) > policy.RetentionMillis
		tooMuch := policy.RetentionBytes >= 0 && size >= policy.RetentionBytes
		if s.Next > l.visible || !tooOld && !tooMuch {
			break
		}
		start = max(start, s.Next)
	}
	return start
}
