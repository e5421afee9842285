package registry

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/tidwall/btree"
)

// maxListedSkips bounds the unreadable records that are kept for Problems.
const maxListedSkips = 1000

// apply changes the state by one entry. It never parses a schema or resolves a
// reference: after compaction a referrer can precede its target. An error means
// that the entry lost a clash and changed nothing.
func (s *state) apply(e entry) error {
	if s.dropped.Len() > 0 {
		s.dropped.Delete(e.keyBytes())
	}
	if e.void {
		return nil
	}
	if e.version != nil {
		if err := s.claimID(&e); err != nil {
			return err
		}
	}
	s.trackSpelling(e)
	subject := e.key.subject
	switch e.key.kind {
	case schemaKind:
		if !e.tombstone {
			s.put(e.version)
		} else if v := s.version(subject, e.key.version); v != nil {
			s.remove(v)
		}
	case configKind:
		setOrDelete(s.configs, subject, e.config, e.tombstone)
	case modeKind:
		setOrDelete(s.modes, subject, e.mode, e.tombstone)
	case contextKind:
		setOrDelete(s.contexts, subject, struct{}{}, e.tombstone)
	case associationKind:
		setOrDelete(s.associations, subject, e.association, e.tombstone)
	case deleteSubjectKind:
		s.softDelete(subject, e.upTo)
	case clearSubjectKind:
		for _, v := range s.versionsInScope(subject) {
			if v.Deleted && !e.tombstone {
				s.remove(v)
			}
		}
	case highestIDsKind:
		s.marked = new(btree.Map[string, int])
		for context, id := range e.highestIDs {
			s.marked.Set(context, id)
			s.raise(context, id)
		}
	case strictKind:
		s.strict = e.strict
	case noopKind:
	}
	return nil
}

// claimID lets the first text that claimed an ID keep it. It leaves the entry
// with a version of its own, ready to be stored.
func (s *state) claimID(e *entry) error {
	v := *e.version
	v.offset = s.offset
	switch holder := first(s.holders(v.context, v.ID), isAny); {
	case holder != nil && holder.Text != v.Text:
		return fmt.Errorf("version %d of %q claims ID %d, which belongs to version %d of %q", v.Number, v.Subject, v.ID, holder.Number, holder.Subject)
	case holder != nil && holder.GUID == v.GUID && holder.equal(&v.Definition):
		v.Content = holder.Content
		e.version = new(v)
	default:
		e.version = v.besideItsContent()
	}
	s.raise(v.context, v.ID)
	return nil
}

func (s *state) raise(context string, id int) {
	if highest, known := s.highest.Get(context); !known || id > highest {
		s.highest.Set(context, id)
	}
}

func (s *state) softDelete(subject string, upTo int) {
	for _, v := range s.versions(subject, func(v *Version) bool { return !v.Deleted && v.Number <= upTo }) {
		deleted := *v
		deleted.Deleted, deleted.deletedWithSubject = true, true
		s.put(&deleted)
	}
}

// versionsInScope lists the versions of a subject, of a context, or at the top
// level of every context.
func (s *state) versionsInScope(scope string) []*Version {
	if _, name := subjectname.Split(scope); name != "" {
		return s.versions(scope, isAny)
	}
	var versions []*Version
	for subject := range s.subjectsFrom(scope) {
		versions = append(versions, s.versions(subject, isAny)...)
	}
	return versions
}

// trackSpelling notes under which key bytes the log holds values for a key.
// Compaction goes by bytes, so a delete must tombstone each of them.
func (s *state) trackSpelling(e entry) {
	if !e.key.kind.removable() || e.spelling == "" && s.spellings.Len() == 0 {
		return
	}
	canonical, spelling := e.key.bytes(), e.keyBytes()
	spellings, listed := s.spellings.Get(canonical)
	if _, held := s.entryAt(e.key); held && !listed {
		spellings = []string{canonical}
	}
	spellings = slices.DeleteFunc(slices.Clone(spellings), func(other string) bool { return other == spelling })
	if !e.tombstone {
		spellings = append(spellings, spelling)
	}
	implied := !e.tombstone && slices.Equal(spellings, []string{canonical})
	setOrDelete(s.spellings, canonical, spellings, implied || len(spellings) == 0)
}

// entryAt returns the entry that would restate what the state holds for a key,
// or the key's tombstone if it holds nothing.
func (s *state) entryAt(key entryKey) (e entry, held bool) {
	e.key = key
	switch key.kind {
	case schemaKind:
		e.version = s.version(key.subject, key.version)
		held = e.version != nil
	case configKind:
		e.config, held = s.configs.Get(key.subject)
	case modeKind:
		e.mode, held = s.modes.Get(key.subject)
	case contextKind:
		_, held = s.contexts.Get(key.subject)
	case associationKind:
		e.association, held = s.associations.Get(key.subject)
	case strictKind:
		e.strict, held = s.strict, len(s.strict) > 0
	case highestIDsKind:
		e.highestIDs, held = s.highestIDs(), true
	case deleteSubjectKind, clearSubjectKind, noopKind:
	}
	e.tombstone = !held
	return e, held
}

func (s *state) skip(problem Problem) {
	if s.skippedCount++; len(s.skipped) < maxListedSkips {
		s.skipped = append(s.skipped, problem)
	}
}

func (s *state) drop(e entry, problem Problem) {
	s.skippedCount++
	s.dropped.Set(e.keyBytes(), droppedRecord{e.key, problem})
}
