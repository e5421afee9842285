// Package ceilings keeps, beside the bundled broker's data, a number for each
// context that no schema ID has passed.
//
// When records of the schemas topic are lost, the rest cannot say how high the IDs
// went: a lost record may have imported a high ID, or been the only one of its
// context. A salvage starts each context above its ceiling, so no ID is given twice.
package ceilings

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"

	"github.com/kanon/kanon/internal/base/atomicfile"
	"github.com/kanon/kanon/registry"
)

// Headroom is how far a new ceiling lies above the highest ID, and so how many
// schemas are registered before the files are written again.
const Headroom = 1000

// fileNames are two copies, so that one may be damaged together with the topic.
var fileNames = []string{"id-ceilings", "id-ceilings.copy"}

// withChecksum returns a file's contents: a line of JSON and a line with its CRC-32.
func withChecksum(line []byte) []byte {
	return fmt.Appendf(nil, "%s\n%08x\n", line, crc32.ChecksumIEEE(line))
}

// Read returns the highest ceiling that any intact copy in dir has for each
// context. It returns nil if there is no such copy.
func Read(dir string) map[string]int {
	var highest map[string]int
	for _, name := range fileNames {
		data, _ := os.ReadFile(filepath.Join(dir, name)) // A missing copy fails the checksum.
		line, _, _ := bytes.Cut(data, []byte("\n"))
		var stored map[string]int
		if !bytes.Equal(data, withChecksum(line)) || json.Unmarshal(line, &stored) != nil {
			continue
		}
		for context, ceiling := range highest {
			stored[context] = max(stored[context], ceiling)
		}
		highest = stored
	}
	return highest
}

func write(dir string, ceilings map[string]int) (err error) {
	line, _ := json.Marshal(ceilings) // It cannot fail.
	for _, name := range fileNames {
		err = errors.Join(err, atomicfile.Write(filepath.Join(dir, name), 0o600, func(w io.Writer) error {
			_, err := w.Write(withChecksum(line))
			return err
		}))
	}
	return err
}

// keeper is a registry.Log that raises the ceilings before a write is answered.
// Appends never overlap, so it needs no lock.
type keeper struct {
	registry.Log
	dir        string
	highestIDs func() map[string]int
	logger     *slog.Logger

	ceilings map[string]int
	// saved says that both files hold the ceilings.
	saved bool
}

// Keep writes the ceilings of a replayed registry to dir, and returns a log that
// keeps them above the IDs that highestIDs reports after each append.
func Keep(log registry.Log, dir string, highestIDs func() map[string]int, logger *slog.Logger) registry.Log {
	k := &keeper{Log: log, dir: dir, highestIDs: highestIDs, logger: logger, ceilings: map[string]int{}}
	maps.Copy(k.ceilings, Read(dir))
	k.raise()
	return k
}

func (k *keeper) Append(ctx context.Context, after int64, records []registry.Record) error {
	defer k.raise() // Even a failed append may have been applied.
	return k.Log.Append(ctx, after, records)
}

// raise only logs a failure, since the records are stored already. The next append tries again.
func (k *keeper) raise() {
	for context, id := range k.highestIDs() {
		if id > k.ceilings[context] {
			k.ceilings[context], k.saved = id+Headroom, false
		}
	}
	if k.saved {
		return
	}
	err := write(k.dir, k.ceilings)
	if err != nil {
		k.logger.Warn("the ceilings of schema IDs, which a salvage would need, cannot be saved", "error", err)
	}
	k.saved = err == nil
}
