package registry

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/tidwall/btree"
)

// kind says all that the registry knows about one kind of stored record. Replay,
// pending writes, repairs, backups and revisions work from this table alone.
type kind struct {
	// keytype is Confluent's name for the kind. Kanon's own kinds have none, and
	// give the whole of their one key in ownKey.
	keytype, ownKey string
	// decode turns a record's value into an entry's, and encode does the reverse.
	decode func(key entryKey, fields *jsontree.Fields, record Record) (any, error)
	encode func(entry) []byte
	// apply changes the state by one entry, which may be a tombstone.
	apply func(*state, entry)
	// current returns the value that the state holds under a key. It is nil for a
	// kind that records an event, such as DELETE_SUBJECT, and not a value.
	current func(*state, entryKey) (value any, held bool)
	// subjects lists the keys that backups and revisions ask current for. Versions
	// and the highest IDs have none, because backups put those in their own order.
	subjects func(*state) []string
}

// kinds lists every kind. A revision depends on the order, so a new one goes last.
var kinds = []*kind{
	schemaKind, deleteSubjectKind, clearSubjectKind, noopKind, highestIDsKind,
	contextKind, configKind, modeKind, associationKind, strictSubjects.kind, leastLevels.kind,
}

var schemaKind = &kind{
	keytype: "SCHEMA",
	decode:  decodeVersion,
	encode:  func(e entry) []byte { return e.version().value() },
	apply: func(s *state, e entry) {
		if !e.tombstone {
			s.put(e.version())
		} else if v := s.version(e.key.subject, e.key.version); v != nil {
			s.remove(v)
		}
	},
	current: func(s *state, key entryKey) (any, bool) {
		v := s.version(key.subject, key.version)
		return v, v != nil
	},
}

// deleteSubjectKind soft-deletes a subject's versions up to the number in its value.
var deleteSubjectKind = &kind{
	keytype: "DELETE_SUBJECT",
	decode:  func(_ entryKey, fields *jsontree.Fields, _ Record) (any, error) { return fields.Int("version", 0), nil },
	encode:  func(e entry) []byte { return scopedValue{Subject: e.key.subject, Version: e.value.(int)}.bytes() },
	apply: func(s *state, e entry) {
		if !e.tombstone {
			s.softDelete(e.key.subject, e.value.(int))
		}
	},
}

// clearSubjectKind removes the soft-deleted versions of a scope.
var clearSubjectKind = &kind{
	keytype: "CLEAR_SUBJECT",
	decode:  decodeNothing,
	encode:  func(e entry) []byte { return scopedValue{Subject: e.key.subject}.bytes() },
	apply: func(s *state, e entry) {
		for _, v := range s.versionsInScope(e.key.subject) {
			if v.Deleted && !e.tombstone {
				s.remove(v)
			}
		}
	},
}

// noopKind has no value that is ever read or written here.
var noopKind = &kind{keytype: "NOOP", apply: func(*state, entry) {}}

var contextKind = tableKind(func(s *state) *btree.Map[string, struct{}] { return s.contexts }, kind{
	keytype: "CONTEXT",
	decode:  decodeNothing,
	encode: func(e entry) []byte {
		return append(jsontree.AppendString([]byte(`{"tenant":"default","context":`), e.key.subject), '}')
	},
})

var configKind = tableKind(func(s *state) *btree.Map[string, *Config] { return s.configs }, kind{
	keytype: "CONFIG",
	decode: func(_ entryKey, _ *jsontree.Fields, record Record) (any, error) {
		config := new(Config)
		return config, json.Unmarshal(record.Value, config)
	},
	encode: func(e entry) []byte { return scopedValue{Subject: e.key.subject, Config: e.value.(*Config)}.bytes() },
})

var modeKind = tableKind(func(s *state) *btree.Map[string, Mode] { return s.modes }, kind{
	keytype: "MODE",
	decode: func(_ entryKey, fields *jsontree.Fields, _ Record) (any, error) {
		return parseMode(fields.String("mode"))
	},
	encode: func(e entry) []byte { return scopedValue{Subject: e.key.subject, Mode: e.value.(Mode)}.bytes() },
})

var associationKind = tableKind(func(s *state) *btree.Map[string, *Association] { return s.associations }, kind{
	keytype: "ASSOC",
	decode:  decodeAssociation,
	encode:  func(e entry) []byte { return e.value.(*Association).stored },
})

// highestIDsKind holds each context's highest ID, for when no version does any more.
var highestIDsKind = &kind{
	ownKey: ownKey(1),
	decode: func(_ entryKey, fields *jsontree.Fields, _ Record) (any, error) {
		return decodeOwn[map[string]int](fields, "highestIds")
	},
	encode: func(e entry) []byte { return encodeOwn("highestIds", e.value) },
	apply: func(s *state, e entry) {
		highest, _ := e.value.(map[string]int)
		s.marked = new(btree.Map[string, int])
		for context, id := range highest {
			s.marked.Set(context, id)
			s.raise(context, id)
		}
	},
	current: func(s *state, _ entryKey) (any, bool) { return maps.Collect(s.highest.Scan), true },
}

var (
	// strictSubjects lists the subjects that refuse hazards.
	strictSubjects = newOwnList(2, "strict", strings.Compare)
	leastLevels    = newOwnList(3, "leastLevels", func(a, b LeastLevel) int { return strings.Compare(a.Subjects, b.Subjects) })
)

// tableKind completes a kind whose values the state keeps in a table by subject.
func tableKind[V any](table func(*state) *btree.Map[string, V], k kind) *kind {
	k.apply = func(s *state, e entry) {
		value, _ := e.value.(V)
		setOrDelete(table(s), e.key.subject, value, e.tombstone)
	}
	k.current = func(s *state, key entryKey) (any, bool) { return table(s).Get(key.subject) }
	k.subjects = func(s *state) []string { return table(s).Keys() }
	return &k
}

func decodeNothing(entryKey, *jsontree.Fields, Record) (any, error) { return nil, nil }

// scopedValue is the value of the records that concern a scope as a whole.
type scopedValue struct {
	Subject string `json:"subject,omitempty"`
	*Config
	Mode    Mode `json:"mode,omitempty"`
	Version int  `json:"version,omitempty"`
}

func (v scopedValue) bytes() []byte { return jsontree.AppendAny(nil, v) }

// ownKey returns the key of one of Kanon's own records: the NOOP key followed by
// some spaces. Compaction goes by bytes and keeps each such key, while other
// registries see a NOOP and ignore its value.
func ownKey(spaces int) string { return `{"keytype":"NOOP","magic":0}` + strings.Repeat(" ", spaces) }

// ownVersion is the layout of Kanon's own values. The first release does not read
// it, so a new layout needs a new key as well.
const ownVersion = 1

func decodeOwn[V any](fields *jsontree.Fields, member string) (value V, err error) {
	version := fields.Int("version", 0)
	if version != ownVersion {
		return value, fmt.Errorf("it has the layout version %d, and this Kanon reads only version %d", version, ownVersion)
	}
	return jsontree.Decode[V](fields, member), nil
}

func encodeOwn(member string, value any) []byte {
	return append(jsontree.AppendAny(fmt.Appendf(nil, `{"version":%d,%q:`, ownVersion, member), value), '}')
}

// ownList is a short list of Kanon's own that lives in one record. Each change
// writes the whole list, so state that keeps growing does not belong here.
type ownList[E any] struct {
	*kind
	order func(a, b E) int
}

func newOwnList[E any](spaces int, member string, order func(a, b E) int) ownList[E] {
	list := ownList[E]{&kind{ownKey: ownKey(spaces)}, order}
	list.decode = func(_ entryKey, fields *jsontree.Fields, _ Record) (any, error) {
		items, err := decodeOwn[[]E](fields, member)
		slices.SortFunc(items, order)
		return items, err
	}
	list.encode = func(e entry) []byte { return encodeOwn(member, e.value) }
	list.apply = func(s *state, e entry) {
		s.lists = maps.Clone(s.lists)
		s.lists[list.kind] = e.value
	}
	list.current = func(s *state, _ entryKey) (any, bool) { return list.in(s), len(list.in(s)) > 0 }
	list.subjects = func(*state) []string { return []string{""} }
	return list
}

// in returns the items, in order. They must not be changed.
func (l ownList[E]) in(s *state) []E {
	items, _ := s.lists[l.kind].([]E)
	return items
}

// has reports whether the list holds an item that sorts as this one does.
func (l ownList[E]) has(s *state, item E) bool {
	_, found := slices.BinarySearchFunc(l.in(s), item, l.order)
	return found
}

// with returns the entry that adds an item, or replaces the one that sorts the same.
func (l ownList[E]) with(s *state, item E) []entry {
	items := l.others(s, item)
	at, _ := slices.BinarySearchFunc(items, item, l.order)
	return []entry{{key: entryKey{kind: l.kind}, value: slices.Insert(items, at, item)}}
}

// without returns the entry that removes an item, or none if it is not listed.
func (l ownList[E]) without(s *state, item E) []entry {
	if !l.has(s, item) {
		return nil
	}
	return []entry{{key: entryKey{kind: l.kind}, value: l.others(s, item)}}
}

func (l ownList[E]) others(s *state, item E) []E {
	return slices.DeleteFunc(slices.Clone(l.in(s)), func(other E) bool { return l.order(other, item) == 0 })
}
