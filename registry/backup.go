package registry

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// Export yields the fewest records whose replay gives the current state. The
// highest IDs come first, so that even a part of them reuses none.
func (r *Registry) Export() iter.Seq[Record] {
	s := r.applied.Load()
	return func(yield func(Record) bool) {
		var entries []entry
		if s.highest.Len() > 0 {
			mark, _ := s.entryAt(entryKey{kind: highestIDsKind})
			entries = append(entries, mark)
		}
		// The order of the log decides between the IDs of content that has several.
		for _, v := range slices.SortedFunc(s.allVersions, func(a, b *Version) int { return cmp.Compare(a.offset, b.offset) }) {
			entries = append(entries, versionEntry(v))
		}
		for _, e := range append(entries, slices.DeleteFunc(s.settings(), entry.isOwnNote)...) {
			if !yield(e.record()) {
				return
			}
		}
	}
}

// settings returns entries for all that the state holds beside versions and IDs.
func (s *state) settings() (entries []entry) {
	for _, kind := range kinds {
		if kind.subjects == nil {
			continue
		}
		for _, subject := range kind.subjects(s) {
			if e, held := s.entryAt(entryKey{kind: kind, subject: subject}); held {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// Backup is Export for a caller who may read everything.
func (c Caller) Backup(ctx context.Context) (iter.Seq[Record], error) {
	if err := c.require(Read, subjectname.AllContexts); err != nil {
		return nil, err
	}
	if err := c.registry.log.CatchUp(ctx); err != nil {
		c.registry.options.Logger.Warn("backing up from memory, which may be behind the schemas topic", "reason", err)
	}
	return c.registry.Export(), nil
}

// Restore appends records of a backup and returns the new revision. The first
// part has no revision and needs a registry that never gave an ID; each later
// one gives the answer to the part before.
func (c Caller) Restore(ctx context.Context, revision *int64, records []Record) (next int64, err error) {
	if err := c.require(Admin, subjectname.AllContexts); err != nil {
		return 0, err
	}
	var entries []entry
	for i, record := range records {
		e, err := decodeEntry(record, true)
		if err != nil {
			return 0, fail(CodeInvalidSchema, "Record %d cannot be restored: %v.", i+1, err)
		}
		e.rawKey = ""
		if e.key.kind != noopKind {
			entries = append(entries, e)
		}
	}
	op := c.begin(ctx)
	op.restores = true
	err = op.write(func(s *state) (accepted []entry, err error) {
		if revision == nil && s.highest.Len() > 0 {
			return nil, fail(CodeNotPermitted, "The registry is not empty: it has given out IDs, which a backup could give another meaning.")
		}
		if err := s.requireRevision(revision); err != nil {
			return nil, err
		}
		s = c.registry.fork(s)
		for _, e := range entries {
			clash := s.apply(e)
			if clash == nil {
				accepted = append(accepted, e)
			}
		}
		next = s.revision()
		return accepted, nil
	})
	return next, err
}

// HighestIDs returns the highest ID ever given in each context that the caller
// may read as a whole.
func (c Caller) HighestIDs() map[string]int {
	highest := map[string]int{}
	for context, id := range c.state().highest.Scan {
		if c.allows(Read, subjectname.Whole(context)) {
			highest[context] = id
		}
	}
	return highest
}

// RaiseHighestIDs makes each context give only IDs above the one named.
func (c Caller) RaiseHighestIDs(ctx context.Context, highest map[string]int) error {
	for context, id := range highest {
		if err := c.require(Admin, subjectname.Whole(context)); err != nil {
			return err
		}
		if !strings.HasPrefix(context, ".") || strings.Contains(context, ":") || id < 0 || id > maxNumber {
			return fail(CodeInvalidSubject, "%q is not a context, or %d is not an ID.", context, id)
		}
	}
	return c.write(ctx, func(s *state) ([]entry, error) {
		for context, id := range highest {
			if id > s.highestID(context) {
				return []entry{scopeEntry(highestIDsKind, "", highest)}, nil
			}
		}
		return nil, nil
	})
}
