package broker

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/partition"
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
}

func lockDir(dir string) (*flock.Flock, error) {
	if dir == "" {
		return nil, errors.New("the broker needs a data directory")
	}
	lock := flock.New(filepath.Join(dir, lockName))
	err := makeDurableDir(dir)
	if err == nil {
		var locked bool
		if locked, err = lock.TryLock(); err == nil && !locked {
			return nil, fmt.Errorf("the data directory %s is in use by another process", dir)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the data directory %s cannot be used: %w", dir, err)
	}
	return lock, nil
}

func makeDurableDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(dir))
	if err := makeDurableDir(parent); err != nil {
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
	names, err := env.FS.List(dir)
	if err != nil {
		return "", err
	}
	if !slices.Contains(names, formatName) {
		if slices.Contains(names, journalName) || slices.Contains(names, topicsName) {
			return "", fmt.Errorf("%s has a %s or %s entry but no %s, so it is damaged or not a broker's data directory", dir, journalName, topicsName, formatName)
		}
		return setUpDir(env, dir)
	}
	path := filepath.Join(dir, formatName)
	data, err := disk.ReadFile(env.FS, path)
	if err != nil {
		return "", err
	}
	var f format
	if err := json.Unmarshal(data, &f); err != nil {
		return "", fmt.Errorf("%s is damaged: %w", path, err)
	}
	if f.Version != formatVersion {
		return "", fmt.Errorf("the data directory %s has format version %d, and this broker reads only version %d", dir, f.Version, formatVersion)
	}
	if f.ClusterID != "" {
		return f.ClusterID, env.FS.SyncDir(dir)
	}
	if topics, _ := env.FS.List(filepath.Join(dir, topicsName)); len(topics) > 0 {
		return "", fmt.Errorf("%s is damaged: it has no cluster ID", path)
	}
	return setUpDir(env, dir)
}

func setUpDir(env partition.Env, dir string) (string, error) {
	writeFormat := func(clusterID string) error {
		data, _ := json.Marshal(format{formatVersion, clusterID}) // It cannot fail.
		return disk.Replace(env.FS, filepath.Join(dir, formatName), append(data, '\n'))
	}
	if err := writeFormat(""); err != nil {
		return "", err
	}
	if err := disk.MakeDir(env.FS, filepath.Join(dir, topicsName)); err != nil {
		return "", err
	}
	if err := journal.Create(env, filepath.Join(dir, journalName)); err != nil {
		return "", err
	}
	var id [16]byte
	rand.Read(id[:])
	id[0] &= 0x7f // No leading dash, which tools would take for a flag.
	clusterID := base64.RawURLEncoding.EncodeToString(id[:])
	return clusterID, writeFormat(clusterID)
}
