// Package catalog holds the topics: their settings, their partitions' logs, and
// the order of steps that makes each change to them survive a crash whole.
package catalog

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/broker/internal/settings"
)

// ID tells a topic from an earlier one of the same name.
type ID [16]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText returns the ID in hexadecimal.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText undoes MarshalText.
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(id)) {
		return fmt.Errorf("%q is not a topic ID", text)
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// Partition names a partition for as long as its topic exists.
type Partition struct {
	Topic ID    `json:"topic"`
	Index int32 `json:"index"`
}

// Compare orders partitions by topic ID and index.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(bytes.Compare(p.Topic[:], other.Topic[:]), cmp.Compare(p.Index, other.Index))
}

// Topic is a topic as it was at one moment. It is replaced, never changed.
type Topic struct {
	Name     string
	ID       ID
	Settings *settings.Topic
	Logs     []*partition.Log
	// folder is as in stored.
	folder string
}

// Log returns a partition's log, or nil if there is no such partition or topic.
func (t *Topic) Log(index int32) *partition.Log {
	if t == nil || index < 0 || int(index) >= len(t.Logs) {
		return nil
	}
	return t.Logs[index]
}

const keyPrefix = "topic/"

// stored is a topic's entry in the journal.
type stored struct {
	ID         ID                `json:"id"`
	Partitions int               `json:"partitions"`
	Settings   map[string]string `json:"settings"`
	// Folder is set only for a topic that a salvage had to give a new name.
	Folder string `json:"folder,omitempty"`
}

func (t *Topic) stored() stored { return stored{t.ID, len(t.Logs), t.Settings.Own, t.folder} }

// Catalog is the set of topics. Its methods may be called concurrently.
type Catalog struct {
	env      partition.Env
	dir      string
	journal  *journal.Journal
	settings *settings.Broker

	changing sync.Mutex // Held throughout a change; readers do not wait for it.
	reserve  sync.Mutex // Held to remove or fill the reserve.
	mu       sync.RWMutex
	byName   map[string]*Topic
	byID     map[ID]*Topic
}

// Open recovers the topics that state lists from dir. It deletes a folder only if
// that holds no records or the journal says that its topic was deleted. Records that
// the journal does not know of are damage.
func Open(env partition.Env, dir string, j *journal.Journal, state journal.State, s *settings.Broker) (*Catalog, error) {
	c := &Catalog{env: env, dir: dir, journal: j, settings: s, byName: map[string]*Topic{}, byID: map[ID]*Topic{}}
	entries, err := journal.Load[stored](state, keyPrefix)
	if err != nil {
		return nil, err
	}
	folders, err := readFolders(env.FS, dir, state, entries)
	if err != nil {
		return nil, err
	}
	for _, f := range folders {
		if f.unlistedRecords {
			return nil, partition.Damaged(j.Dir, "it does not know of the records in %s, so it is older than they are or has lost entries", f.path)
		}
	}
	for name, entry := range entries {
		t := &Topic{Name: name, ID: entry.ID, Logs: make([]*partition.Log, entry.Partitions), folder: entry.Folder}
		t.Settings, err = s.ParseTopic(entry.Settings)
		if err != nil && !errors.Is(err, settings.ErrLagsCross) {
			return nil, fmt.Errorf("topic %s: %w", name, err)
		}
		c.put(t)
	}
	var opening errgroup.Group
	opening.SetLimit(diskConcurrency())
	for _, t := range c.byName {
		for i := range t.Logs {
			open := func() (err error) {
				t.Logs[i], err = partition.Open(env, c.partitionDir(t, i), t.Settings.Policy)
				return err
			}
			opening.Go(func() error { return env.Guard(open) })
		}
	}
	err = opening.Wait()
	if err == nil {
		err = c.removeLeftovers(folders, state)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.fillReserve()
	return c, nil
}

// diskConcurrency is how many logs are worked on at once; most wait for the disk.
func diskConcurrency() int { return 4 * runtime.GOMAXPROCS(0) }

func (c *Catalog) topicDir(t *Topic) string {
	return filepath.Join(c.dir, t.stored().folder(t.Name))
}

func (c *Catalog) partitionDir(t *Topic, index int) string {
	return filepath.Join(c.topicDir(t), strconv.Itoa(index))
}

func (c *Catalog) put(t *Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byName[t.Name], c.byID[t.ID] = t, t
}

// Get returns a topic, or nil.
func (c *Catalog) Get(name string) *Topic {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byName[name]
}

// ByID returns a topic, or nil.
func (c *Catalog) ByID(id ID) *Topic {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[id]
}

// Log returns a partition's log, or nil.
func (c *Catalog) Log(p Partition) *partition.Log { return c.ByID(p.Topic).Log(p.Index) }

// All returns the topics, sorted by name.
func (c *Catalog) All() []*Topic {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.SortedFunc(maps.Values(c.byName), func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
}

// Close closes every log.
func (c *Catalog) Close() {
	for _, t := range c.All() {
		for _, log := range t.Logs {
			if log != nil {
				log.Close()
			}
		}
	}
}

// deleteAll closes logs whose files are about to be removed.
func deleteAll(logs []*partition.Log) {
	for _, log := range logs {
		if log != nil {
			log.CloseDeleted()
		}
	}
}
