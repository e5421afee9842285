package migrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/sidestate"
)

// readSide adds the state that a registry keeps beside its schemas, such as keys.
func (s *Snapshot) readSide(ctx context.Context, client *remote.Client) error {
	side, unread, err := sidestate.Download(ctx, client, func() remote.Catalog { return s.Versions })
	s.side, s.Unchecked = side, append(s.Unchecked, unread...)
	return err
}

// keepSideOf drops the side state that belongs to other contexts.
func (s *Snapshot) keepSideOf(context string) {
	for name, state := range s.side {
		s.side[name] = state.Select(func(subject string) (string, bool) { return subject, subjectname.Context(subject) == context })
	}
}

// leaveOwnBehind drops what only Kanon can hold from a source whose target is another make.
func (s *Snapshot) leaveOwnBehind() {
	for _, kind := range sidestate.Kinds {
		if count := len(s.side[kind.Name].Records()); kind.Own && count > 0 {
			s.side[kind.Name] = kind.New()
			s.Unchecked = append(s.Unchecked, fmt.Sprintf("the source's declared %s (%d), which were left behind because only Kanon can hold them", kind.Name, count))
		}
	}
}

func (c comparison) sideDiff(kind sidestate.Kind) sidestate.Diff {
	return sidestate.Compare(c.source.side[kind.Name].Records(), c.target.side[kind.Name].Records())
}

func (c comparison) sideConflicts() (conflicts []string) {
	for _, kind := range sidestate.Kinds {
		if err := c.source.side[kind.Name].Conflict(c.target.side[kind.Name]); err != nil {
			conflicts = append(conflicts, err.Error())
		}
	}
	return conflicts
}

func (c comparison) sideDifferences() (differences []string) {
	for _, kind := range sidestate.Kinds {
		diff := c.sideDiff(kind)
		for _, record := range diff.Writes {
			difference := " is missing in the target"
			if diff.Replaces[string(record.Key)] {
				difference = " differs in the target"
			}
			differences = append(differences, c.source.side[kind.Name].Describe(record)+difference)
		}
	}
	return differences
}

// sideWrites returns the records to copy. An item that the target has in another
// state is left alone once the target shows any sign of a life of its own.
func (m *migration) sideWrites(kind sidestate.Kind) (writes, kept []sidestate.Record, replaces map[string]bool) {
	diff := m.sideDiff(kind)
	keeps := !m.Force && (len(m.plan.keep) > 0 || m.targetIsInUse())
	for _, record := range diff.Writes {
		if keeps && diff.Replaces[string(record.Key)] {
			kept = append(kept, record)
		} else {
			writes = append(writes, record)
		}
	}
	return writes, kept, diff.Replaces
}

func (m *migration) listSideChanges(result *Result) {
	for _, kind := range sidestate.Kinds {
		state := m.source.side[kind.Name]
		writes, kept, replaces := m.sideWrites(kind)
		for _, record := range slices.DeleteFunc(writes, func(record sidestate.Record) bool { return !replaces[string(record.Key)] }) {
			result.Changes = append(result.Changes, state.Describe(record)+", to its state in the source")
		}
		for _, record := range kept {
			result.Kept = append(result.Kept, state.Describe(record)+" differs in the target")
		}
	}
}

func (m *migration) copySide(ctx context.Context) error {
	for _, kind := range sidestate.Kinds {
		writes, _, _ := m.sideWrites(kind)
		if len(writes) == 0 {
			continue
		}
		err := m.source.side[kind.Name].Upload(ctx, m.To, writes)
		if err := m.tolerate(err, "copying the %s", kind.Name); err != nil {
			return err
		}
	}
	return nil
}
