package keyset

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/tidwall/btree"
)

// Set is the state that the records of a keys topic build. It includes
// soft-deleted keys. Reads may run together, but not while it is changed.
type Set struct {
	keks map[string]KEK
	deks *btree.BTreeG[DEK]
	// spellings holds the record keys in the topic that differ from how Kanon
	// writes them. Compaction takes each for a key of its own.
	spellings map[Name][]string
}

// NewSet returns an empty set.
func NewSet() *Set {
	less := func(a, b DEK) bool { return a.Compare(b.DEKID) < 0 }
	return &Set{keks: map[string]KEK{}, deks: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true}), spellings: map[Name][]string{}}
}

// SetOf returns a set with the keys of a list.
func SetOf(list List) *Set {
	s := NewSet()
	for _, kek := range list.KEKs {
		s.keks[kek.Name] = kek
	}
	for _, dek := range list.DEKs {
		s.deks.Set(dek)
	}
	return s
}

// KEK returns the KEK of that name.
func (s *Set) KEK(name string) (KEK, bool) {
	kek, ok := s.keks[name]
	return kek, ok
}

// DEK returns the data key with that ID, whose version cannot be [Latest].
func (s *Set) DEK(id DEKID) (DEK, bool) { return s.deks.Get(DEK{DEKID: id}) }

// Under yields a KEK's data keys in order.
func (s *Set) Under(kek string) iter.Seq[DEK] {
	return func(yield func(DEK) bool) {
		s.deks.Ascend(DEK{DEKID: DEKID{KEK: kek}}, func(dek DEK) bool { return dek.KEK == kek && yield(dek) })
	}
}

// Versions returns all versions of a data key, oldest first. It ignores id's own.
func (s *Set) Versions(id DEKID) (versions []DEK) {
	id.Version = 0
	s.deks.Ascend(DEK{DEKID: id}, func(dek DEK) bool {
		id.Version = dek.Version
		if dek.DEKID == id {
			versions = append(versions, dek)
		}
		return dek.DEKID == id
	})
	return versions
}

// Counts returns the numbers of keys.
func (s *Set) Counts() (keks, deks int) { return len(s.keks), s.deks.Len() }

// Names returns the names of the KEKs in order.
func (s *Set) Names() []string { return slices.Sorted(maps.Keys(s.keks)) }

// List returns all keys in order.
func (s *Set) List() List {
	list := List{KEKs: []KEK{}, DEKs: append([]DEK{}, s.deks.Items()...)}
	for _, name := range s.Names() {
		list.KEKs = append(list.KEKs, s.keks[name])
	}
	return list
}

// Conflict fails if target has another key under a name that s uses, since
// replacing that would make the records encrypted with it unreadable. A data key
// that was wrapped anew cannot be told from another without the KMS, and fails too.
func (s *Set) Conflict(target *Set) error {
	for _, name := range s.Names() {
		kek := s.keks[name]
		held, found := target.KEK(name)
		if found && (held.KMSType != kek.KMSType || held.KMSKeyID != kek.KMSKeyID) {
			return fmt.Errorf("KEK %q already exists with another KMS key, %s", name, held.KMSKeyID)
		}
	}
	for dek := range s.deks.Scan {
		held, found := target.DEK(dek.DEKID)
		if found && held.Wrapped != dek.Wrapped {
			return fmt.Errorf("%s already exists with other key material", dek.DEKID)
		}
	}
	return nil
}

// SameSettings reports whether two KEKs differ at most in timestamp and deletion.
func (k KEK) SameSettings(other KEK) bool {
	return k.Name == other.Name && k.KMSType == other.KMSType && k.KMSKeyID == other.KMSKeyID &&
		maps.Equal(k.KMSProps, other.KMSProps) && k.Doc == other.Doc && k.Shared == other.Shared
}
