package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/partition"
)

// deletedPrefix starts the journal's key for a deleted topic's ID. The key is written
// with the deletion and removed after the files, so it proves that they may go.
const deletedPrefix = "deleted-topic/"

// maxFolderName is how much of a topic's name its folder's name holds.
const maxFolderName = 100

// folder returns the name of the topic's folder.
func (s stored) folder(topic string) string {
	return cmp.Or(s.Folder, fmt.Sprintf("%.*s-%s", maxFolderName, topic, s.ID))
}

// folder is a topic's directory, compared with what the journal says of the topic.
type folder struct {
	path string
	// name is the topic's, and may be cut short unless the journal lists the topic.
	name string
	id   ID
	// listed is how many partitions the journal knows of, and found how many the folder has.
	listed, found int
	deleted       bool
	// unlistedRecords says that a partition which the journal does not know has been
	// written. Nothing is written before the journal is, so the journal has lost entries.
	unlistedRecords bool
}

// readFolders describes every topic folder in dir.
func readFolders(files disk.FS, dir string, state journal.State, topics map[string]stored) ([]folder, error) {
	names, err := files.List(dir)
	if err != nil {
		return nil, partition.MissingAsDamage(dir, err)
	}
	deleted, err := deletedIDs(state)
	if err != nil {
		return nil, err
	}
	listedNames := map[ID]string{}
	for name, entry := range topics {
		listedNames[entry.ID] = name
	}
	var folders []folder
	for _, name := range names {
		dash := strings.LastIndexByte(name, '-')
		f := folder{path: filepath.Join(dir, name)}
		if dash < 1 || f.id.UnmarshalText([]byte(name[dash+1:])) != nil {
			continue
		}
		f.name, f.deleted = name[:dash], slices.Contains(deleted, f.id)
		if topic, listed := listedNames[f.id]; listed {
			f.name, f.listed, f.deleted = topic, topics[topic].Partitions, false
		}
		if err := f.readPartitions(files); err != nil {
			return nil, err
		}
		folders = append(folders, f)
	}
	return folders, nil
}

func (f *folder) readPartitions(files disk.FS) error {
	names, err := files.List(f.path)
	for _, name := range names {
		index, notNumber := strconv.ParseUint(name, 10, 20)
		if notNumber != nil {
			continue
		}
		f.found = max(f.found, int(index)+1)
		if int(index) >= f.listed && !f.deleted && partition.WasWritten(files, filepath.Join(f.path, name)) {
			f.unlistedRecords = true
		}
	}
	return err
}

// deletedIDs returns the topics that the journal shows to have been deleted. The
// first release wrote no key for that, so a topic's deleted entry counts as well.
func deletedIDs(state journal.State) ([]ID, error) {
	entries, err := journal.LoadDeleted[stored](state, keyPrefix)
	var ids []ID
	for _, entry := range entries {
		ids = append(ids, entry.ID)
	}
	for _, key := range state.Keys(deletedPrefix) {
		var id ID
		err = errors.Join(err, id.UnmarshalText([]byte(strings.TrimPrefix(key, deletedPrefix))))
		ids = append(ids, id)
	}
	return ids, err
}

// removeLeftovers deletes the folders of deleted topics, and the empty ones of
// topics whose creation was cut short.
func (c *Catalog) removeLeftovers(folders []folder, state journal.State) error {
	for _, f := range folders {
		if f.listed == 0 {
			err := c.env.FS.Remove(f.path)
			if err != nil {
				return err
			}
		}
	}
	return c.forgetDeleted(state.Keys(deletedPrefix)...)
}

// forgetDeleted removes keys under deletedPrefix, whose folders have just been removed.
func (c *Catalog) forgetDeleted(keys ...string) error {
	if len(keys) == 0 {
		return nil
	}
	err := c.env.FS.SyncDir(c.dir)
	if err != nil {
		return err
	}
	_, _ = c.journal.Append(journal.Deletions(keys)...) // On a full disk the next start does it.
	return nil
}
