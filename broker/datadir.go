package broker

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/broker/internal/watermark"
)

// formatVersion covers everything under the data directory.
const formatVersion = 1

// The names in the data directory.
const (
	lockName    = "lock"
	formatName  = "format.json"
	journalName = "journal"
	topicsName  = "topics"
)

// format is the contents of the file formatName.
type format struct {
	Version int `json:"version"`
	// ClusterID is empty until the directory has been set up completely.
	ClusterID string `json:"clusterId"`
	// Checksum covers both. The first release wrote none.
	Checksum string `json:"checksum"`
}

func newFormat(clusterID string) format {
	sum := crc32.ChecksumIEEE(fmt.Append(nil, formatVersion, " ", clusterID))
	return format{formatVersion, clusterID, fmt.Sprintf("%08x", sum)}
}

func lockDir(dir string) (*flock.Flock, error) {
	if dir == "" {
		return nil, errors.New("the broker needs a data directory")
	}
	lock := flock.New(filepath.Join(dir, lockName))
	err := makeDurableDir(dir)
	if err == nil {
		var locked bool
		locked, err = lock.TryLock()
		if err == nil && !locked {
			return nil, fmt.Errorf("the data directory %s is in use by another process", dir)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the data directory %s cannot be used: %w", dir, err)
	}
	return lock, nil
}

func makeDurableDir(dir string) error {
	_, err := os.Stat(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(dir))
	err = makeDurableDir(parent)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return disk.OS.SyncDir(parent)
}

// prepareDir checks the directory's format, or sets it up if it is new, and
// returns the cluster's ID.
func prepareDir(env partition.Env, dir string) (string, error) {
	clusterID, err := readClusterID(env.FS, dir)
	if err != nil {
		return "", err
	}
	if clusterID == "" {
		return setUpDir(env, dir)
	}
	// A killed process may have renamed the file into place without syncing that.
	return clusterID, env.FS.SyncDir(dir)
}

// readClusterID returns "" for a directory that has not been set up, or not completely.
func readClusterID(files disk.FS, dir string) (string, error) {
	names, err := files.List(dir)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, formatName)
	if !slices.Contains(names, formatName) {
		for _, name := range []string{journalName, topicsName, watermark.FileName} {
			if slices.Contains(names, name) {
				return "", partition.Damaged(path, "the directory has a %s entry but no %s (is it a broker's data directory?)", name, formatName)
			}
		}
		return "", nil
	}
	data, err := disk.ReadFile(files, path)
	if err != nil {
		return "", err
	}
	var f format
	if err := json.Unmarshal(data, &f); err != nil {
		return "", partition.Damaged(path, "%v", err)
	}
	sound := newFormat(f.ClusterID)
	switch {
	case f.Version > formatVersion && f.Checksum != sound.Checksum:
		return "", fmt.Errorf("the data directory %s has format version %d, and this broker reads only version %d", dir, f.Version, formatVersion)
	case f.Version != formatVersion || f.Checksum != "" && f != sound:
		return "", partition.Damaged(path, "its version or its checksum is wrong")
	case f.ClusterID == "" && wasUsed(files, dir):
		return "", partition.Damaged(path, "it has no cluster ID")
	}
	return f.ClusterID, nil
}

func wasUsed(files disk.FS, dir string) bool {
	topics, _ := files.List(filepath.Join(dir, topicsName)) // A missing directory has none.
	return len(topics) > 0 || partition.WasWritten(files, filepath.Join(dir, journalName))
}

// setUpDir writes the format file first without a cluster ID and last with one, so
// that a set-up which was cut short can be told from a damaged directory.
func setUpDir(env partition.Env, dir string) (string, error) {
	err := writeFormat(env.FS, dir, "")
	if err != nil {
		return "", err
	}
	err = disk.MakeDir(env.FS, filepath.Join(dir, topicsName))
	if err != nil {
		return "", err
	}
	err = partition.MakeFiles(env.FS, filepath.Join(dir, journalName))
	if err != nil {
		return "", err
	}
	err = watermark.Create(env.FS, dir)
	if err != nil {
		return "", err
	}
	clusterID := newClusterID()
	return clusterID, writeFormat(env.FS, dir, clusterID)
}

func writeFormat(files disk.FS, dir, clusterID string) error {
	data, _ := json.Marshal(newFormat(clusterID)) // It cannot fail.
	return disk.Replace(files, filepath.Join(dir, formatName), append(data, '\n'))
}

func newClusterID() string {
	var id [16]byte
	rand.Read(id[:])
	id[0] &= 0x7f // No leading dash, which tools would take for a flag.
	return base64.RawURLEncoding.EncodeToString(id[:])
}
