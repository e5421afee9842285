package registry

import (
	"encoding/binary"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/tidwall/btree"
)

// state is everything that the log says up to one offset. A state that others
// can see is never changed; clones share all but the parts they change.
type state struct {
	offset int64

	subjects *btree.Map[string, versionCounts]
	// The indexes hold every version, soft-deleted ones too; byTarget holds it
	// once for each of its references.
	bySubject, byID, byGUID, byTarget *index
	// versionsDigest is the XOR of all versions' digests, so their order does not count.
	versionsDigest uint64

	configs      *btree.Map[string, *Config]
	modes        *btree.Map[string, Mode]
	contexts     *btree.Map[string, struct{}]
	associations *btree.Map[string, *Association]
	// lists holds the items of each ownList. Clones share it, so a change copies it.
	lists map[*kind]any

	// highest is each context's highest ID ever, and marked what the log's
	// highest-ID record says of it.
	highest, marked *btree.Map[string, int]
	// keyVariants lists, by canonical key, the key bytes under which the log holds
	// a value. Keys that were only ever written canonically are left out.
	keyVariants *btree.Map[string, []string]
	// dropped holds, by key bytes, the records that lost a clash and that no
	// later record supersedes.
	dropped      *btree.Map[string, droppedRecord]
	skipped      []Problem
	skippedCount int
}

type versionCounts struct{ live, all int }

type droppedRecord struct {
	key     entryKey
	problem Problem
}

// subjectsDegree keeps nodes small, since every write copies one path of them.
const subjectsDegree = 12

func newState() *state {
	return &state{
		offset:    -1,
		subjects:  btree.NewMap[string, versionCounts](subjectsDegree),
		bySubject: new(index), byID: new(index), byGUID: new(index), byTarget: new(index),
		configs:      new(btree.Map[string, *Config]),
		modes:        new(btree.Map[string, Mode]),
		contexts:     new(btree.Map[string, struct{}]),
		associations: new(btree.Map[string, *Association]),
		lists:        map[*kind]any{},
		highest:      new(btree.Map[string, int]),
		marked:       new(btree.Map[string, int]),
		keyVariants:  new(btree.Map[string, []string]),
		dropped:      new(btree.Map[string, droppedRecord]),
	}
}

func (s *state) clone() *state {
	c := *s
	c.subjects = s.subjects.Copy()
	c.bySubject, c.byID, c.byGUID, c.byTarget = s.bySubject.clone(), s.byID.clone(), s.byGUID.clone(), s.byTarget.clone()
	c.configs, c.modes, c.contexts, c.associations = s.configs.Copy(), s.modes.Copy(), s.contexts.Copy(), s.associations.Copy()
	c.highest, c.marked, c.keyVariants, c.dropped = s.highest.Copy(), s.marked.Copy(), s.keyVariants.Copy(), s.dropped.Copy()
	c.skipped = slices.Clip(s.skipped)
	return &c
}

var keySeed = maphash.MakeSeed()

func subjectKey(subject string) uint64            { return maphash.String(keySeed, subject) }
func targetKey(subject string, number int) uint64 { return subjectKey(subject) + uint64(number) }
func guidKey(guid GUID) uint64                    { return binary.BigEndian.Uint64(guid[:]) }

// place returns a version that has only its subject and number.
func place(subject string, number int) *Version {
	return &Version{Subject: subject, Number: number, context: subjectname.Context(subject)}
}

// first returns the first version that keep accepts, or nil.
func first(versions iter.Seq[*Version], keep func(*Version) bool) *Version {
	for v := range versions {
		if keep(v) {
			return v
		}
	}
	return nil
}

func isLive(v *Version) bool { return !v.Deleted }
func isAny(*Version) bool    { return true }

// newestFirst yields a subject's versions, soft-deleted ones too.
func (s *state) newestFirst(subject string) iter.Seq[*Version] {
	return s.bySubject.ofSubject(subjectKey(subject), subject, maxNumber)
}

// versions returns a subject's versions that keep accepts, oldest first.
func (s *state) versions(subject string, keep func(*Version) bool) []*Version {
	var versions []*Version
	for v := range s.newestFirst(subject) {
		if keep(v) {
			versions = append(versions, v)
		}
	}
	slices.Reverse(versions)
	return versions
}

// version returns one version, even a soft-deleted one, or nil.
func (s *state) version(subject string, number int) *Version {
	if number == Latest {
		return first(s.newestFirst(subject), isLive)
	}
	if v := first(s.bySubject.ofSubject(subjectKey(subject), subject, number), isAny); v != nil && v.Number == number {
		return v
	}
	return nil
}

// allVersions yields every version, by subject and then number.
func (s *state) allVersions(yield func(*Version) bool) {
	for subject := range s.subjects.Scan {
		for _, v := range s.versions(subject, isAny) {
			if !yield(v) {
				return
			}
		}
	}
}

// exists reports whether a subject has a live version, or with deleted any.
func (s *state) exists(subject string, deleted bool) bool {
	counts, _ := s.subjects.Get(subject)
	return counts.live > 0 || deleted && counts.all > 0
}

// inContext yields a key's versions within one context.
func inContext(x *index, key uint64, context string) iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		for v := range x.from(key, context) {
			if v.context != context || !yield(v) {
				return
			}
		}
	}
}

// holders yields the versions that have an ID.
func (s *state) holders(context string, id int) iter.Seq[*Version] {
	return inContext(s.byID, uint64(id), context)
}

// referrers yields the versions that refer to target directly.
func (s *state) referrers(target *Version) iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		for v := range s.byTarget.from(targetKey(target.Subject, target.Number), "") {
			refers := slices.ContainsFunc(v.References, func(r Reference) bool {
				return r.Version == target.Number && subjectname.In(v.context, r.Subject) == target.Subject
			})
			if refers && !yield(v) {
				return
			}
		}
	}
}

// put stores a version in place of any with its subject and number.
func (s *state) put(v *Version) {
	if old := s.version(v.Subject, v.Number); old != nil {
		s.remove(old)
	}
	s.reindex(v, (*index).set, +1)
}

func (s *state) remove(v *Version) { s.reindex(v, (*index).delete, -1) }

func (s *state) reindex(v *Version, change func(*index, uint64, *Version), step int) {
	change(s.bySubject, subjectKey(v.Subject), v)
	change(s.byID, uint64(v.ID), v)
	change(s.byGUID, guidKey(v.GUID), v)
	for _, reference := range v.References {
		change(s.byTarget, targetKey(subjectname.In(v.context, reference.Subject), reference.Version), v)
	}
	s.versionsDigest ^= v.digest()
	counts, _ := s.subjects.Get(v.Subject)
	counts.all += step
	if !v.Deleted {
		counts.live += step
	}
	setOrDelete(s.subjects, v.Subject, counts, counts.all == 0)
}

func setOrDelete[V any](table *btree.Map[string, V], key string, value V, remove bool) {
	if remove {
		table.Delete(key)
	} else {
		table.Set(key, value)
	}
}

func (s *state) highestID(context string) int {
	id, _ := s.highest.Get(context)
	return id
}

// otherContexts lists the contexts, but for the default one, that ever gave an ID.
func (s *state) otherContexts() []string {
	return slices.DeleteFunc(s.highest.Keys(), func(context string) bool { return context == subjectname.DefaultContext })
}
