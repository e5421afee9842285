package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/sidestate"
	"github.com/kanon/kanon/registry"
)

// fewRemovals is how many items may always vanish from a source at once, unless they are its last.
const fewRemovals = 10

// ErrNotAStandby is wrapped by the errors for a target that must not follow a source.
var ErrNotAStandby = errors.New("the target cannot be a standby")

// MirrorOptions say how far a source is trusted.
type MirrorOptions struct {
	// ExactHighest says that the source knows the highest ID that it ever gave, as Kanon does.
	ExactHighest bool
	// Spare holds the subjects that could not be read in full, from which nothing is removed.
	Spare map[string]bool
	// Force removes whatever the source lacks.
	Force bool
}

// mirrorPlan is what separates a target from its source.
type mirrorPlan struct {
	records []registry.Record
	// side holds the records to write for each kind of side state, by its name.
	side map[string][]sidestate.Record
	// own names one thing that only the target has, if there is any.
	own string
	// doubt, if set, is why the removals look like a loss of data in the source.
	doubt error
}

// Mirror closes the target to all other writers and makes it equal to source.
// It returns the number of records that it wrote, and leaves t out of date.
//
// A source that has lost its data must not empty the standby that exists for that
// very case. So when removals look like a loss, only the additions are written,
// and the error says why.
func (t *Target) Mirror(ctx context.Context, source *State, options MirrorOptions) (written int, err error) {
	plan, err := t.planMirror(source, options)
	if t.Role != remote.Standby && err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNotAStandby, err)
	} else if err != nil {
		return 0, err
	}
	if t.Role != remote.Standby {
		if plan.own != "" && !options.Force {
			return 0, fmt.Errorf("%w: it has %s, which the source lacks; --force removes all such things", ErrNotAStandby, plan.own)
		}
		if err := t.write(ctx, []registry.Record{modeRecord(kanonapi.StandbyScope, string(remote.Standby))}, noProgress); err != nil {
			return 0, err
		}
	}
	// Keys come before the schemas whose rules need them.
	for _, kind := range sidestate.Kinds {
		records := plan.side[kind.Name]
		if err := source.uploadSide(ctx, t.client, kind, records); err != nil {
			return written, err
		}
		written += len(records)
	}
	if err := t.write(ctx, plan.records, noProgress); err != nil {
		return written, err
	}
	return written + len(plan.records), plan.doubt
}

func noProgress(string, int64, int64) {}

func (t *Target) planMirror(source *State, options MirrorOptions) (plan mirrorPlan, err error) {
	plan.side = map[string][]sidestate.Record{}
	wanted, held := source.catalog(), t.catalog()
	if conflicts := wanted.IDConflicts(held); len(conflicts) > 0 {
		return plan, errors.New(conflicts[0])
	}
	for _, key := range held.Keys() {
		if wanted[key].ID != held[key].ID && plan.own == "" {
			plan.own = key.String()
		}
	}
	diff := sidestate.Compare(source.exported(), t.exported())
	diff.Removals = slices.DeleteFunc(diff.Removals, func(record sidestate.Record) bool {
		return options.Spare[kanonapi.ParseRecordKey(record.Key).Subject]
	})
	plan.suspect(source.lossOf(wanted, held, options.ExactHighest), options)
	plan.records = source.raiseOf(t.State)
	if plan.doubt == nil {
		plan.records = append(plan.records, respelled(wanted, held)...)
	}
	plan.records = append(plan.records, logRecords(plan.trusted(diff))...)

	for _, kind := range sidestate.Kinds {
		items, heldItems := source.side[kind.Name].Records(), t.side[kind.Name].Records()
		conflict := source.side[kind.Name].Conflict(t.side[kind.Name])
		if conflict != nil && t.Role != remote.Standby {
			return plan, conflict
		}
		// A key that was wrapped anew is a conflict too, but other keys outlast that change.
		if conflict != nil && !anySurvives(heldItems, items) {
			plan.suspect(fmt.Errorf("all %s of the source have been made anew (%w)", kind.Name, conflict), options)
		}
		diff := sidestate.Compare(items, heldItems)
		if len(diff.Removals) > 0 {
			plan.own = cmp.Or(plan.own, source.side[kind.Name].Describe(diff.Removals[0]))
		}
		if !kind.Own {
			plan.suspect(massLoss(kind.Name, len(diff.Removals), len(heldItems), len(items)), options)
		} else if len(source.Unread) > 0 {
			diff.Removals = nil // A source that could not be read only seems to have none.
		}
		plan.side[kind.Name] = plan.trusted(diff)
	}
	return plan, nil
}

// suspect notes the first sign, if sign is not nil, that the source has lost data.
func (p *mirrorPlan) suspect(sign error, options MirrorOptions) {
	if sign != nil && p.doubt == nil && !options.Force {
		p.doubt = fmt.Errorf("%w, so the standby only takes additions; if that is meant, start the follower once with --force", sign)
	}
}

// trusted returns the records to write: all of a diff, or in doubt only its additions.
func (p *mirrorPlan) trusted(diff sidestate.Diff) []sidestate.Record {
	if p.doubt == nil {
		return slices.Concat(diff.Writes, diff.Removals)
	}
	return slices.DeleteFunc(diff.Writes, func(record sidestate.Record) bool { return diff.Replaces[string(record.Key)] })
}

// anySurvives reports whether any of the held records is still among the others,
// with the time of its writing.
func anySurvives(held, others []sidestate.Record) bool {
	written := make(map[string]int64, len(held))
	for _, record := range held {
		written[string(record.Key)] = record.Timestamp
	}
	return slices.ContainsFunc(others, func(record sidestate.Record) bool { return written[string(record.Key)] == record.Timestamp })
}

// lossOf says why the versions that a source no longer has seem lost, not deleted.
func (s *State) lossOf(wanted, held remote.Catalog, exactHighest bool) error {
	highest, live, vanished := s.highestIDs(), 0, 0
	for _, key := range held.Keys() {
		v := held[key]
		if id := v.ContextID(); exactHighest && id.ID > highest[id.Context] {
			return fmt.Errorf("the source has never given out the ID %d of %v, so it has lost data or is another registry", v.ID, key)
		}
		if v.Deleted {
			continue
		}
		live++
		if _, remains := wanted[key]; !remains {
			vanished++
		}
	}
	if exactHighest {
		return nil
	}
	return massLoss("live versions", vanished, live, len(wanted))
}

func massLoss(what string, vanished, held, remaining int) error {
	if vanished*2 > held && (vanished > fewRemovals || remaining == 0) {
		return fmt.Errorf("%d of %d %s have vanished from the source at once", vanished, held, what)
	}
	return nil
}

// respelled returns tombstones for the versions whose ID the source has in another
// text, as after an import printed it anew. While they stand, the source's records
// for that ID would be ignored.
func respelled(wanted, held remote.Catalog) (tombstones []registry.Record) {
	byID := wanted.ByID()
	for _, key := range held.Keys() {
		if holder, exists := byID[held[key].ContextID()]; exists && holder.Schema != held[key].Schema {
			tombstones = append(tombstones, registry.Record{Key: encode(versionKey(key))})
		}
	}
	return tombstones
}

// Promote opens a standby to writers, and in the same write skips that many IDs
// in every context. It returns the highest IDs, after which new ones start.
//
// A top level that was READONLY in the source, as for a planned switch, becomes READWRITE.
func (t *Target) Promote(ctx context.Context, skip int) (map[string]int, error) {
	highest, err := skipped(t.highestIDs(), skip)
	if err != nil {
		return nil, err
	}
	records := []registry.Record{highestIDsRecord(highest), modeRecord(kanonapi.StandbyScope, string(remote.Promoted))}
	for _, scope := range []string{"", subjectname.Whole(subjectname.GlobalContext)} {
		mode, _ := t.registry.For(nil).Mode(scope) // These two scopes always have one.
		if mode == registry.ReadOnly || mode == registry.ReadOnlyOverride {
			records = append(records, modeRecord(scope, remote.ModeReadWrite))
		}
	}
	return highest, t.write(ctx, records, noProgress)
}
