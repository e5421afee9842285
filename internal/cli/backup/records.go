package backup

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/migrate"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/sidestate"
	"github.com/kanon/kanon/registry"
)

// highestIDsKey is the key of Kanon's record of the highest IDs. Its last space belongs to it.
const highestIDsKey = `{"keytype":"NOOP","magic":0} `

// newRecord makes a record for a registry to replay or restore, either of which
// gives the key its canonical spelling.
func newRecord(key kanonapi.RecordKey, value any) registry.Record {
	return registry.Record{Key: encode(key), Value: encode(value)}
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // All values here were decoded from JSON, or are plain.
	return text
}

func versionKey(key remote.Key) kanonapi.RecordKey {
	return kanonapi.RecordKey{Type: kanonapi.SchemaRecord, Subject: key.Subject, Version: key.Version}
}

// versionRecords returns the record of a version, and that of its context if it needs one.
func versionRecords(v remote.Version) []registry.Record {
	records := []registry.Record{newRecord(versionKey(v.Key()), v)}
	if context := v.ContextID().Context; context != subjectname.DefaultContext {
		records = append(records, newRecord(kanonapi.RecordKey{Type: kanonapi.ContextRecord, Context: context}, struct{}{}))
	}
	return records
}

func modeRecord(scope, mode string) registry.Record {
	return newRecord(kanonapi.RecordKey{Type: kanonapi.ModeRecord, Subject: scope}, map[string]string{"mode": mode})
}

func highestIDsRecord(highest map[string]int) registry.Record {
	return registry.Record{Key: []byte(highestIDsKey), Value: encode(map[string]any{"version": 1, "highestIds": highest})}
}

// associationRecord spells the key as Confluent does, since it is stored as it is.
func associationRecord(a remote.Association) registry.Record {
	const tenant = "default"
	key := struct {
		Type              string `json:"keytype"`
		Tenant            string `json:"tenant"`
		ResourceName      string `json:"resourceName"`
		ResourceNamespace string `json:"resourceNamespace"`
		ResourceType      string `json:"resourceType"`
		AssociationType   string `json:"associationType"`
		Subject           string `json:"subject"`
		Magic             int    `json:"magic"`
	}{kanonapi.AssociationRecord, tenant, a.ResourceName, a.ResourceNamespace, a.ResourceType, a.AssociationType, a.Subject, 0}
	value := struct {
		remote.Association
		Tenant string `json:"tenant"`
	}{a, tenant}
	return registry.Record{Key: encode(key), Value: encode(value)}
}

// FromSnapshot returns the state of a registry that was read through Confluent's API.
func FromSnapshot(snapshot *migrate.Snapshot) *State {
	var records []registry.Record
	if len(snapshot.Highest) > 0 {
		records = append(records, highestIDsRecord(snapshot.Highest))
	}
	// A registry may print the schema of one ID differently in each subject.
	byID := snapshot.Versions.ByID()
	for _, key := range snapshot.Versions.Keys() {
		v := snapshot.Versions[key]
		if holder := byID[v.ContextID()]; v.SameSchema(holder, snapshot.Versions.Fetch) {
			v.Schema = holder.Schema
		}
		records = append(records, versionRecords(v)...)
	}
	for scope, own := range snapshot.Settings {
		if len(own.Config) > 0 {
			records = append(records, newRecord(kanonapi.RecordKey{Type: kanonapi.ConfigRecord, Subject: scope}, own.Config))
		}
		if own.Mode != "" {
			records = append(records, modeRecord(scope, own.Mode))
		}
	}
	for _, association := range snapshot.Associations {
		records = append(records, associationRecord(association))
	}
	s := newState(false)
	s.add(records...)
	return s
}

// add applies records that come from no log.
func (s *State) add(records ...registry.Record) {
	for i := range records {
		records[i].Offset = s.nextOffset + int64(i)
	}
	s.apply(records)
}

// SkipIDs raises the highest ID of every context by count. A registry that has
// been lost may have given out IDs since this state was taken from it, and they
// must not be given to other schemas.
func (s *State) SkipIDs(count int) error {
	highest, err := skipped(s.highestIDs(), count)
	if err == nil && count > 0 {
		s.add(highestIDsRecord(highest))
	}
	return err
}

func skipped(highest map[string]int, count int) (map[string]int, error) {
	raised := map[string]int{subjectname.DefaultContext: count}
	for context, id := range highest {
		raised[context] = id + count
	}
	for context, id := range raised {
		if count < 0 || count >= math.MaxInt32 || id >= math.MaxInt32 {
			return nil, fmt.Errorf("%d IDs cannot be skipped in context %q: IDs go from 1 to %d", count, context, math.MaxInt32)
		}
	}
	return raised, nil
}

// exported returns the state's records without the highest IDs, which are never
// compared byte by byte, because a registry keeps the higher of two.
func (s *State) exported() (records []sidestate.Record) {
	for record := range s.registry.Export() {
		if string(record.Key) != highestIDsKey {
			records = append(records, sideRecord(record))
		}
	}
	return records
}

// raiseOf returns the record, if one is needed, that keeps target from giving
// out any of the state's IDs.
func (s *State) raiseOf(target *State) []registry.Record {
	held := target.highestIDs()
	for context, id := range s.highestIDs() {
		if id > held[context] {
			return []registry.Record{highestIDsRecord(s.highestIDs())}
		}
	}
	return nil
}

// catalog returns the state's versions.
func (s *State) catalog() remote.Catalog {
	versions := remote.Catalog{}
	for v := range s.registry.For(nil).Schemas(subjectname.AllContexts, true, false) {
		versions[remote.Key{Subject: v.Subject, Version: v.Number}] = remote.Version{
			Subject: v.Subject, Version: v.Number, ID: v.ID, Deleted: v.Deleted,
			SchemaType: v.Type, Schema: v.Text, References: v.References, Metadata: v.Metadata, RuleSet: v.RuleSet,
		}
	}
	return versions
}

func logRecords(records []sidestate.Record) []registry.Record {
	converted := make([]registry.Record, len(records))
	for i, record := range records {
		converted[i] = registry.Record{Key: record.Key, Value: record.Value, Timestamp: record.Timestamp}
	}
	return converted
}
