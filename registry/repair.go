package registry

import (
	"maps"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// Repairs returns the records that a new leader must commit before it takes
// writes, so that compaction, and readers of uncommitted records, arrive at the
// applied state. voided holds the aborted records that nothing supersedes.
// Each returned record is safe on its own.
func (r *Registry) Repairs(voided []Record) []Record {
	s := r.fork(r.applied.Load())
	var repairs []entry
	markVoided := false
	for _, record := range voided {
		e, err := decodeEntry(record, true)
		if err != nil {
			continue
		}
		if e.version != nil {
			s.raise(e.version.context, e.version.ID)
		}
		if e.key.kind == highestIDsKind {
			markVoided = true
		} else {
			repairs = append(repairs, s.restate(e.key, e.spelling)...)
		}
	}
	for spelling, dropped := range s.dropped.Scan {
		repairs = append(repairs, s.restate(dropped.key, spelling)...)
	}
	for canonical, spellings := range s.spellings.Scan {
		// A delete by another writer may have missed spellings of its key.
		var e entry
		if _, err := e.decodeKey(canonical); err != nil {
			continue
		}
		if _, held := s.entryAt(e.key); !held {
			for _, spelling := range spellings {
				repairs = append(repairs, s.restate(e.key, spelling)...)
			}
		}
	}
	mark := s.markHighestIDs()
	if markVoided {
		mark = s.restate(entryKey{kind: highestIDsKind}, "")
	}
	repairs = append(mark, repairs...)
	records := make([]Record, len(repairs))
	for i, e := range repairs {
		records[i] = e.record()
	}
	return records
}

// restate returns entries that supersede one spelling of a key with what is true.
func (s *state) restate(key entryKey, spelling string) []entry {
	var entries []entry
	switch key.kind {
	case noopKind, clearSubjectKind:
		return nil
	case deleteSubjectKind:
		// Writing an earlier delete again would reach later versions, so each
		// version states for itself whether it is deleted.
		for _, v := range s.versions(key.subject, isAny) {
			entries = append(entries, versionEntry(v))
		}
	}
	e, _ := s.entryAt(key)
	e.spelling = spelling
	return append(entries, e)
}

// otherSpellings returns tombstones for a key's uncanonical spellings.
func (s *state) otherSpellings(key entryKey) []entry {
	canonical := key.bytes()
	spellings, _ := s.spellings.Get(canonical)
	var tombstones []entry
	for _, spelling := range spellings {
		if spelling != canonical {
			tombstones = append(tombstones, entry{key: key, spelling: spelling, tombstone: true})
		}
	}
	return tombstones
}

func (s *state) highestIDs() map[string]int { return maps.Collect(s.highest.Scan) }

// markHighestIDs returns the highest-ID record if some context's highest ID would
// otherwise be forgotten once the log is compacted.
func (s *state) markHighestIDs() []entry {
	for context, id := range s.highest.Scan {
		if marked, _ := s.marked.Get(context); marked < id && first(s.holders(context, id), isAny) == nil {
			mark, _ := s.entryAt(entryKey{kind: highestIDsKind})
			return []entry{mark}
		}
	}
	return nil
}

// contextEntry returns the record that creates a subject's context, if it is new.
func (s *state) contextEntry(context string) []entry {
	if _, known := s.contexts.Get(context); known || context == subjectname.DefaultContext {
		return nil
	}
	return []entry{{key: entryKey{kind: contextKind, subject: context}}}
}
