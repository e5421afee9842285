package partition

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/kanon/kanon/broker/internal/disk"
)

const manifestName = "manifest"

// manifest is a log's checkpoint: its segments and producer state as of the end of the
// last segment listed. Recovery starts from it and replays only later batches.
type manifest struct {
	Segments []extent `json:"segments"`
	producerState
	progress
}

func checksumLine(body []byte) []byte {
	return fmt.Appendf(nil, "%08x\n", crc32.Checksum(body, castagnoli))
}

func emptyManifest() manifest {
	return manifest{
		Segments:      []extent{emptyExtent(0, 0)},
		producerState: producerState{Producers: map[int64]producer{}, Open: map[int64]int64{}},
	}
}

// readManifest reads a log's manifest. A log has none until it first needs one.
func readManifest(files disk.FS, dir string) (manifest, error) {
	m := emptyManifest()
	path := filepath.Join(dir, manifestName)
	data, err := disk.ReadFile(files, path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err != nil {
		return m, err
	}
	body, sum, _ := bytes.Cut(data, []byte("\n"))
	if !bytes.Equal(sum, checksumLine(body)) {
		return m, Damaged(path, "it does not match its checksum")
	}
	err = json.Unmarshal(body, &m)
	return m, err
}

func (l *Log) snapshot() manifest {
	m := manifest{producerState: l.producerState.clone(), progress: l.progress}
	for _, s := range l.segments {
		m.Segments = append(m.Segments, s.extent)
	}
	return m
}

func writeManifest(files disk.FS, dir string, m manifest) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return disk.Replace(files, filepath.Join(dir, manifestName), slices.Concat(body, []byte("\n"), checksumLine(body)))
}

// commit writes a manifest of the present state as changed by edit, without
// holding up appends. The caller holds l.committing.
func (l *Log) commit(edit func(*manifest)) error {
	l.mu.Lock()
	m, active, err := l.snapshot(), l.active(), l.writable()
	l.mu.Unlock()
	if err != nil {
		return err
	}
	end := m.Segments[len(m.Segments)-1]
	// All that a manifest describes must be durable before the manifest is.
	err = errors.Join(l.Sync(end.Next), active.index.file.Sync())
	if err != nil {
		return err
	}
	edit(&m)
	err = writeManifest(l.env.FS, l.dir, m)
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(err, disk.ErrUncertain) {
		return l.fail(err)
	} else if err == nil {
		l.checkpointed = end.Size
	}
	return err
}

// Checkpoint moves the point that recovery starts from to the end of the log,
// if more than slack bytes lie past it.
func (l *Log) Checkpoint(slack int64) error {
	l.committing.Lock()
	defer l.committing.Unlock()
	l.mu.Lock()
	due := l.active().Size-l.checkpointed > slack && l.writable() == nil
	l.mu.Unlock()
	if !due {
		return nil
	}
	return ignoreClosed(l.commit(func(*manifest) {}))
}

// roll seals full, unless another caller has, and starts a new active segment.
func (l *Log) roll(full *segment) error {
	// Most of the wait for the disk is here, where it holds up no reader.
	err := l.SyncAll()
	if err != nil {
		return err
	}
	l.committing.Lock()
	defer l.committing.Unlock()
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil || l.active() != full || full.Size == 0 {
		return err
	}
	if l.synced.offset < full.Next {
		// Batches were appended after the sync above.
		syncErr := full.data.Sync()
		err := l.finishSync(entry{offset: full.Next, position: full.Size}, syncErr)
		if err != nil {
			return err
		}
	}
	next, err := openSegment(l.env.FS, l.env.FS.Create, l.dir, emptyExtent(full.Next, 0))
	if err != nil {
		return err
	}
	err = errors.Join(full.index.file.Sync(), l.env.FS.SyncDir(l.dir))
	if err == nil {
		m := l.snapshot()
		m.Segments = append(m.Segments, next.extent)
		err = writeManifest(l.env.FS, l.dir, m)
	}
	if errors.Is(err, disk.ErrUncertain) {
		next.release()
		return l.fail(err)
	} else if err != nil {
		next.discard()
		return err
	}
	l.segments = append(l.segments, next)
	l.synced.position, l.checkpointed = 0, 0
	return nil
}
