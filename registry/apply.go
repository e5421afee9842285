package registry

import (
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// maxListedSkips bounds the unreadable records that are kept for Problems.
const maxListedSkips = 1000

// applyDecoded applies the record at s.offset, or notes it as a Problem.
func (s *state) applyDecoded(record decodedRecord) error {
	e := record.entry
	if record.err != nil {
		if v := e.version(); v != nil {
			// Records in other topics may carry its ID.
			s.raise(v.context, v.ID)
		}
		s.skip(Problem{Kind: UnreadableRecord, Offset: s.offset, Message: record.err.Error()})
		return record.err
	}
	err := s.apply(e)
	if err != nil {
		s.drop(e, Problem{Kind: ClashingID, Offset: s.offset, Subject: e.key.subject, Message: err.Error()})
	}
	return err
}

// apply changes the state by one entry. It never follows a reference, because after
// compaction a referrer can precede its target. An error means that the entry's ID
// belongs to another schema, and that nothing has changed.
func (s *state) apply(e entry) error {
	if s.dropped.Len() > 0 {
		s.dropped.Delete(e.keyBytes())
	}
	if e.void {
		return nil
	}
	if claimant := e.version(); claimant != nil {
		stored, err := s.claimID(claimant)
		if err != nil {
			return err
		}
		e.value = stored
	}
	s.trackKeyVariant(e)
	e.key.kind.apply(s, e)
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

// trackKeyVariant notes under which key bytes the log holds values for a key.
// Compaction goes by bytes, so a delete must tombstone each of them.
func (s *state) trackKeyVariant(e entry) {
	if e.key.kind.current == nil || e.rawKey == "" && s.keyVariants.Len() == 0 {
		return
	}
	canonical, written := e.key.bytes(), e.keyBytes()
	variants, listed := s.keyVariants.Get(canonical)
	if _, held := s.entryAt(e.key); held && !listed {
		variants = []string{canonical}
	}
	variants = slices.DeleteFunc(slices.Clone(variants), func(other string) bool { return other == written })
	if !e.tombstone {
		variants = append(variants, written)
	}
	implied := !e.tombstone && slices.Equal(variants, []string{canonical})
	setOrDelete(s.keyVariants, canonical, variants, implied || len(variants) == 0)
}

// entryAt returns the entry that would restate what the state holds for a key,
// or the key's tombstone if it holds nothing.
func (s *state) entryAt(key entryKey) (e entry, held bool) {
	if key.kind.current != nil {
		if value, held := key.kind.current(s, key); held {
			return entry{key: key, value: value}, true
		}
	}
	return entry{key: key, tombstone: true}, false
}

func (s *state) skip(problem Problem) {
	s.skippedCount++
	if len(s.skipped) < maxListedSkips {
		s.skipped = append(s.skipped, problem)
	}
}

func (s *state) drop(e entry, problem Problem) {
	s.skippedCount++
	s.dropped.Set(e.keyBytes(), droppedRecord{e.key, problem})
}
