package catalog

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/partition"
)

// Survey is the topics as a salvage leaves them.
type Survey struct {
	// Damage is set if the directory of all topics is missing.
	Damage     error
	Partitions []Location
	// Adopted names the topics and partitions that are on disk and not in the
	// journal, and Changes puts them there.
	Adopted []string
	Changes []journal.Change
}

// Location is where a partition's log belongs.
type Location struct {
	Topic string
	Index int
	Dir   string
}

// Inspect compares the journal's state with the folders in dir, and changes nothing.
// A folder that the journal does not know is adopted if it holds records, or in any
// case if the journal is damaged. It gets the topic settings that settingsFor gives.
func Inspect(files disk.FS, dir string, state journal.State, journalDamaged bool, settingsFor func(topic string) map[string]string) (*Survey, error) {
	topics, err := journal.Load[stored](state, keyPrefix)
	if err != nil {
		return nil, err
	}
	s := new(Survey)
	folders, err := readFolders(files, dir, state, topics)
	if partition.IsDamage(err) {
		s.Damage = err
	} else if err != nil {
		return nil, err
	}
	hasFolder := map[ID]bool{}
	for _, f := range folders {
		hasFolder[f.id] = true
	}
	for _, f := range folders {
		if f.deleted || f.found <= f.listed || !f.unlistedRecords && !journalDamaged {
			continue
		}
		name, entry := f.name, topics[f.name]
		if f.listed == 0 {
			// An entry without a folder is an earlier topic of this name, and gives way.
			nameTaken := hasFolder[entry.ID]
			entry = stored{ID: f.id, Settings: settingsFor(name)}
			if nameTaken {
				name, entry.Folder = fmt.Sprintf("%s-salvaged-%s", name, f.id), filepath.Base(f.path)
			}
		}
		entry.Partitions = f.found
		topics[name] = entry
		s.Adopted = append(s.Adopted, name)
		s.Changes = append(s.Changes, journal.Change{Key: keyPrefix + name, Value: entry})
	}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		for i := range topics[name].Partitions {
			s.Partitions = append(s.Partitions, Location{name, i, filepath.Join(dir, topics[name].folder(name), strconv.Itoa(i))})
		}
	}
	return s, nil
}
