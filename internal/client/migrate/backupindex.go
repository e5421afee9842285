package migrate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
)

// backupIndex is what Kanon's backup shows beyond Confluent's API: every version
// at one moment, and the settings of subjects that have no versions.
type backupIndex struct {
	scopes []string
	// holders lists the versions that have each ID.
	holders map[remote.ContextID][]remote.Key
	// stored holds the keys of the config and mode records.
	stored map[kanonapi.RecordKey]bool
	own    map[string]ownRecord
}

// ownRecord is a record of Kanon's own that holds one setting for the whole
// registry. Its value has a layout version and one member, which names the setting.
type ownRecord struct{ key, value, member string }

// indexBackup returns nil if the caller may not take a backup.
func indexBackup(ctx context.Context, client *remote.Client) (*backupIndex, error) {
	lines, err := client.Backup(ctx)
	if remote.Status(err) == http.StatusForbidden {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	index := &backupIndex{holders: map[remote.ContextID][]remote.Key{}, stored: map[kanonapi.RecordKey]bool{}, own: map[string]ownRecord{}}
	for line := range bytes.Lines(lines) {
		var record struct{ Key, Value string }
		var value struct {
			ID     int
			Strict []string
		}
		if err := cmp.Or(json.Unmarshal(line, &record), json.Unmarshal([]byte(record.Value), &value)); err != nil {
			return nil, fmt.Errorf("its backup has a line that cannot be read: %w", err)
		}
		key := kanonapi.ParseRecordKey([]byte(record.Key))
		index.scopes = append(append(index.scopes, key.Subject), value.Strict...)
		switch key.Type {
		case kanonapi.SchemaRecord:
			id := remote.ContextID{Context: subjectname.Context(key.Subject), ID: value.ID}
			index.holders[id] = append(index.holders[id], remote.Key{Subject: key.Subject, Version: key.Version})
		case kanonapi.ConfigRecord, kanonapi.ModeRecord:
			index.stored[key] = true
		case kanonapi.OwnRecord:
			index.addOwn(record.Key, record.Value)
		}
	}
	return index, nil
}

// addOwn leaves out the highest IDs and the strict subjects, which are merged
// with the target's and not replaced as a whole.
func (b *backupIndex) addOwn(key, value string) {
	var members map[string]json.RawMessage
	_ = json.Unmarshal([]byte(value), &members) // The caller has found it to be an object.
	for name, member := range members {
		if name != "version" && name != "highestIds" && name != "strict" {
			b.own[name] = ownRecord{key, value, string(member)}
		}
	}
}
