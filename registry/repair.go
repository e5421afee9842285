package registry

import "github.com/kanon/kanon/internal/base/subjectname"

// Repairs returns the records that a new leader must commit before it takes
// writes, so that compaction, and readers of uncommitted records, arrive at the
// applied state. voided holds the aborted records that nothing supersedes.
// Each returned record is safe on its own. It is exported only for Kanon's own packages.
func (r *Registry) Repairs(voided []Record) []Record {
	s := r.fork(r.applied.Load())
	var repairs []entry
	markVoided := false
	for _, record := range voided {
		e, err := decodeEntry(record, true)
		if err != nil {
			continue
		}
		if v := e.version(); v != nil {
			s.raise(v.context, v.ID)
		}
		if e.key.kind == highestIDsKind {
			markVoided = true
		} else {
			repairs = append(repairs, s.restate(e.key, e.rawKey)...)
		}
	}
	for rawKey, dropped := range s.dropped.Scan {
		repairs = append(repairs, s.restate(dropped.key, rawKey)...)
	}
	for canonical, variants := range s.keyVariants.Scan {
		// A delete by another writer may have missed variants of its key.
		var e entry
		if _, err := e.decodeKey(canonical); err != nil {
			continue
		}
		if _, held := s.entryAt(e.key); !held {
			for _, rawKey := range variants {
				repairs = append(repairs, s.restate(e.key, rawKey)...)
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

// restate returns entries that supersede one variant of a key with what is true.
func (s *state) restate(key entryKey, rawKey string) []entry {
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
	e.rawKey = rawKey
	return append(entries, e)
}

// variantTombstones returns tombstones for the variants of a key but the canonical one.
func (s *state) variantTombstones(key entryKey) []entry {
	canonical := key.bytes()
	variants, _ := s.keyVariants.Get(canonical)
	var tombstones []entry
	for _, rawKey := range variants {
		if rawKey != canonical {
			tombstones = append(tombstones, entry{key: key, rawKey: rawKey, tombstone: true})
		}
	}
	return tombstones
}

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
	return []entry{scopeEntry(contextKind, context, nil)}
}
