package partition

import (
	"errors"
	"path/filepath"

	"github.com/kanon/kanon/broker/internal/disk"
)

const (
	probeName = "probe" + disk.TempSuffix
	// A probe is as large as the batch that was refused, up to maxProbe.
	maxProbe = 1 << 20
)

// refusal is a write that failed and left the log sound, as on a full disk.
type refusal struct {
	cause error
	size  int64
}

// WriteFailure returns why the log cannot be written, or nil if it can. After a
// refused write it tries the disk with a scratch file, so the answer turns to nil
// once there is room, even if no producer has tried again.
func (l *Log) WriteFailure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil || l.refused == nil {
		return l.failure
	}
	path := filepath.Join(l.dir, probeName)
	written := disk.WriteFile(l.env.FS, path, make([]byte, min(l.refused.size, maxProbe)))
	removed := l.env.FS.Remove(path)
	if errors.Join(written, removed) != nil {
		return l.refused.cause
	}
	l.refused = nil
	return nil
}
