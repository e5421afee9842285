package backup

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/sidestate"
	"github.com/kanon/kanon/registry"
)

// SubjectsResult says what a restore of single subjects did.
type SubjectsResult struct {
	// Restored names each version, setting or key that was written.
	Restored []string
	// Kept names those that the registry has in another state, and that were left so.
	Kept []string
}

// SubjectsToRegistry restores some subjects to a Kanon server that may be in use,
// with the versions that they refer to. It adds what is missing and undoes soft
// deletes, and changes nothing else. If a version's number or ID means another
// schema by now, it writes nothing.
func (s *State) SubjectsToRegistry(ctx context.Context, client *remote.Client, subjects []string) (*SubjectsResult, error) {
	subjects = slices.Clone(subjects)
	for i := range subjects {
		subjects[i] = subjectname.Clean(client.Name(subjects[i]))
	}
	wanted, err := s.withReferences(subjects)
	if err != nil {
		return nil, err
	}
	return Replanning(func() (*SubjectsResult, error) { return s.restoreSubjects(ctx, client, subjects, wanted) })
}

// withReferences returns the subjects' versions and all that those refer to.
func (s *State) withReferences(subjects []string) (remote.Catalog, error) {
	all, wanted := s.catalog(), remote.Catalog{}
	include := func(key remote.Key) (remote.Version, error) {
		v, err := all.Fetch(key)
		wanted[key] = v
		return v, err
	}
	for _, subject := range subjects {
		found := false
		for v := range s.registry.For(nil).Schemas(subject, true, false) {
			if v.Subject != subject {
				continue
			}
			found = true
			key := remote.Key{Subject: subject, Version: v.Number}
			wanted[key] = all[key]
			if _, err := all[key].Source(include); err != nil {
				return nil, fmt.Errorf("the references of %v cannot be followed in the backup: %w", key, err)
			}
		}
		if !found {
			return nil, fmt.Errorf("the backup has no subject %q", subject)
		}
	}
	return wanted, nil
}

func (s *State) restoreSubjects(ctx context.Context, client *remote.Client, subjects []string, wanted remote.Catalog) (*SubjectsResult, error) {
	target, err := openTarget(ctx, client)
	if err != nil {
		return nil, err
	}
	held := target.catalog()
	if conflicts := wanted.Conflicts(held); len(conflicts) > 0 {
		return nil, fmt.Errorf("nothing was restored, as the registry (the target) conflicts with the backup (the source): %s", conflicts[0])
	}
	result := &SubjectsResult{}
	part := newState(false)
	for _, kind := range sidestate.Kinds {
		part.side[kind.Name] = s.side[kind.Name].Select(func(subject string) (string, bool) { return subject, slices.Contains(subjects, subject) })
	}
	sideWrites, err := part.sideWrites(target.State)
	if err != nil {
		return nil, err
	}
	for _, write := range sideWrites {
		missing := slices.DeleteFunc(write.Writes, func(record sidestate.Record) bool {
			return !result.note(part.side[write.kind.Name].Describe(record), !write.Replaces[string(record.Key)])
		})
		if err := part.uploadSide(ctx, client, write.kind, missing); err != nil {
			return nil, err
		}
	}
	records := slices.Concat(s.raiseOf(target.State), result.versions(wanted, held), s.settingsOf(subjects, target.State, result))
	if err := target.write(ctx, records, noProgress); err != nil {
		return nil, err
	}
	return result, s.restoreStrictness(ctx, client, subjects, target.State, result)
}

// note lists an item as restored or as kept, and returns restore.
func (r *SubjectsResult) note(item string, restore bool) bool {
	if restore {
		r.Restored = append(r.Restored, item)
	} else {
		r.Kept = append(r.Kept, item)
	}
	return restore
}

// versions returns the records of the versions that are missing or have been soft-deleted.
func (r *SubjectsResult) versions(wanted, held remote.Catalog) (records []registry.Record) {
	byID := held.ByID()
	for _, key := range wanted.Keys() {
		v := wanted[key]
		if have, exists := held[key]; exists && (v.Deleted || !have.Deleted) {
			continue
		}
		// An ID keeps the text in which the registry has it, or the record would lose to it.
		if holder, exists := byID[v.ContextID()]; exists {
			v.Schema = holder.Schema
		}
		r.note(key.String(), true)
		records = append(records, versionRecords(v)...)
	}
	return records
}

// settingsOf returns the records of the subjects' configs, modes and associations
// that the target has none of.
func (s *State) settingsOf(subjects []string, target *State, result *SubjectsResult) []registry.Record {
	diff := sidestate.Compare(s.exported(), target.exported())
	return logRecords(slices.DeleteFunc(diff.Writes, func(record sidestate.Record) bool {
		key, missing := kanonapi.ParseRecordKey(record.Key), !diff.Replaces[string(record.Key)]
		switch {
		case !slices.Contains(subjects, subjectname.Clean(key.Subject)):
			return true
		case key.Type == kanonapi.ConfigRecord:
			return !result.note(fmt.Sprintf("the config of %q", key.Subject), missing)
		case key.Type == kanonapi.ModeRecord:
			return !result.note(fmt.Sprintf("the mode of %q", key.Subject), missing)
		case key.Type == kanonapi.AssociationRecord:
			var a remote.Association
			_ = json.Unmarshal(record.Value, &a) // The registry has read it before.
			taken := slices.ContainsFunc(target.registry.For(nil).Associations(), func(other *registry.Association) bool {
				return other.ResourceNamespace == a.ResourceNamespace && other.ResourceName == a.ResourceName && other.AssociationType == a.AssociationType
			})
			return !result.note(a.String(), !taken)
		default:
			return true
		}
	}))
}

// restoreStrictness makes a subject strict again if it had been removed for good.
// One record lists all strict subjects, so the registry itself must change it.
func (s *State) restoreStrictness(ctx context.Context, client *remote.Client, subjects []string, target *State, result *SubjectsResult) error {
	held := target.catalog().Keys()
	for _, subject := range subjects {
		wanted, _ := s.registry.For(nil).Strict(subject) // Without a guard, nothing is refused.
		isStrict, _ := target.registry.For(nil).Strict(subject)
		removed := !slices.ContainsFunc(held, func(key remote.Key) bool { return key.Subject == subject })
		if !wanted || isStrict || !result.note(fmt.Sprintf("the strict setting of %q", subject), removed) {
			continue
		}
		if err := client.SetStrict(ctx, client.Spell(subject), true); err != nil {
			return fmt.Errorf("everything but the strict setting of %q was restored: %w", subject, err)
		}
	}
	return nil
}
