package registry

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
)

// auditor is a Guard that records who changed what. It is told of the changes
// in place of a call to Changed.
type auditor interface {
	// Author is stored with each record of the caller's writes, and may be nil.
	Author() []byte
	AuditChanges(events []kanonapi.Event)
}

// Watcher is told of changes as they are applied. It is meant for Kanon's own packages.
type Watcher interface {
	// Wants spares the work of describing a record, as during a replay.
	Wants(record *Record) bool
	// Applied is called by Apply once the changes can be read. Each event's ID is
	// the offset of its record.
	Applied(events []kanonapi.Event)
}

// Watch sets the one Watcher, before the first Apply. It is meant for Kanon's own packages.
func (r *Registry) Watch(w Watcher) { r.watcher = w }

// eventOf describes a record that is about to be applied, if it is watched and changes something.
func (r *Registry) eventOf(s *state, record *Record, decoded decodedRecord) (event kanonapi.Event, ok bool) {
	if r.watcher == nil || decoded.err != nil || !r.watcher.Wants(record) {
		return event, false
	}
	event, ok = s.describe(decoded.entry)
	event.ID, event.Time = record.Offset, time.UnixMilli(record.Timestamp).UTC()
	_ = json.Unmarshal(record.Author, &event.Author) // A record need not have an author.
	return event, ok
}

// attribute marks a write's records with their author, and notes what they change in s.
func (w *queuedWrite) attribute(r *Registry, s *state, entries []entry, records []Record) {
	if !w.audited {
		return
	}
	for i := range records {
		records[i].Author = w.author
	}
	w.events = r.describeAll(s, entries)
}

// describeAll describes the entries of one write, each on top of those before it.
func (r *Registry) describeAll(s *state, entries []entry) (events []kanonapi.Event) {
	if len(entries) > 1 {
		s = r.fork(s)
	}
	for i, e := range entries {
		if event, ok := s.describe(e); ok {
			events = append(events, event)
		}
		if i < len(entries)-1 {
			s.stage(entries[i : i+1])
		}
	}
	return events
}

// describe says what an entry would change in s, from what to what.
func (s *state) describe(e entry) (event kanonapi.Event, changes bool) {
	event.Subject = e.key.subject
	switch kind := e.key.kind; {
	case e.void:
	case kind == schemaKind:
		s.describeVersion(e, &event)
	case kind == deleteSubjectKind && !e.tombstone:
		deleted := s.versions(e.key.subject, func(v *Version) bool { return !v.Deleted && v.Number <= e.value.(int) })
		event.Type, event.Before = kanonapi.SubjectDeleted, numbersOf(deleted)
		return event, len(deleted) > 0
	case kind == clearSubjectKind && !e.tombstone:
		removed := slices.DeleteFunc(s.versionsInScope(e.key.subject), isLive)
		event.Type, event.Subject, event.Before = kanonapi.SubjectRemoved, cmp.Or(e.key.subject, subjectname.AllContexts), numbersOf(removed)
		return event, len(removed) > 0
	case kind.current != nil:
		s.describeSetting(e, &event)
	}
	return event, event.Type != ""
}

func (s *state) describeVersion(e entry, event *kanonapi.Event) {
	identity := func(v *Version) kanonapi.Values {
		if v == nil {
			return nil
		}
		return kanonapi.Values{"version": v.Number, "id": v.ID}
	}
	before, after := s.version(e.key.subject, e.key.version), e.version()
	switch {
	case before == nil && after == nil:
		return
	case after == nil:
		event.Type, event.Before = kanonapi.VersionRemoved, identity(before)
	case before == nil:
		event.Type, event.Before, event.After = kanonapi.VersionRegistered, identity(s.version(e.key.subject, Latest)), identity(after)
		if after.Deleted {
			event.After["deleted"] = true
		}
	case before.ID != after.ID:
		event.Type, event.Before, event.After = kanonapi.VersionReplaced, identity(before), identity(after)
	case after.Deleted && !before.Deleted:
		event.Type, event.Before = kanonapi.VersionDeleted, identity(before)
	case before.Deleted && !after.Deleted:
		event.Type, event.After = kanonapi.VersionUndeleted, identity(after)
	}
	event.Version, event.SchemaID = e.key.version, cmp.Or(after, before).ID
}

func numbersOf(versions []*Version) kanonapi.Values {
	numbers := make([]int, len(versions))
	for i, v := range versions {
		numbers[i] = v.Number
	}
	return kanonapi.Values{"versions": numbers}
}

// describeSetting compares the stored JSON before and after, member by member,
// and so needs to know little of the kind.
func (s *state) describeSetting(e entry, event *kanonapi.Event) {
	kind := e.key.kind
	earlier, _ := s.entryAt(e.key)
	before, after := membersOf(earlier), membersOf(e)
	name := strings.ToLower(kind.keytype)
	switch {
	case kind == contextKind:
		event.Subject = subjectname.Whole(e.key.subject)
	case kind == associationKind:
		name, event.Subject = "association", ""
		for _, side := range []entry{earlier, e} {
			if association, ok := side.value.(*Association); ok {
				event.Subject = subjectname.Clean(association.Subject)
			}
		}
	case kind.ownKey != "":
		// Beside its layout's version, an own value has one member, named after the kind.
		delete(before, "version")
		delete(after, "version")
		for _, members := range []map[string]json.RawMessage{before, after} {
			for member := range members {
				name, event.Subject = member, subjectname.AllContexts
			}
		}
		before, after = itemsOf(before[name]), itemsOf(after[name])
	}
	event.Before, event.After = differing(before, after), differing(after, before)
	if len(event.Before)+len(event.After) == 0 {
		return
	}
	event.Type = name + ".changed"
	if kind == strictSubjects.kind && len(event.Before)+len(event.After) == 1 {
		strict := len(event.After) == 1
		event.Subject = slices.Concat(slices.Collect(maps.Keys(event.Before)), slices.Collect(maps.Keys(event.After)))[0]
		event.Before, event.After = kanonapi.Values{name: !strict}, kanonapi.Values{name: strict}
	}
}

// membersOf returns the members of an entry's stored value, other than its scope.
func membersOf(e entry) (members map[string]json.RawMessage) {
	if !e.tombstone {
		_ = json.Unmarshal(e.key.kind.encode(e), &members) // Every value is an object.
	}
	delete(members, "subject")
	delete(members, "tenant")
	return members
}

// itemsOf spreads an own value into members. A list becomes a set, in which each item is a name.
func itemsOf(value json.RawMessage) (members map[string]json.RawMessage) {
	var items []any
	if json.Unmarshal(value, &items) != nil {
		if json.Unmarshal(value, &members) != nil && value != nil {
			return map[string]json.RawMessage{"value": value}
		}
		return members
	}
	members = map[string]json.RawMessage{}
	for _, item := range items {
		if object, ok := item.(map[string]any); ok {
			item = "{" + kanonapi.Values(object).String() + "}"
		}
		members[fmt.Sprint(item)] = json.RawMessage("true")
	}
	return members
}

// differing returns the members that other lacks, or holds with another value.
func differing(members, other map[string]json.RawMessage) kanonapi.Values {
	values := kanonapi.Values{}
	for name, text := range members {
		if !bytes.Equal(text, other[name]) {
			values[name] = outline(text)
		}
	}
	return values
}

// outline stands for a value in events, which go to logs and webhooks. Metadata
// and rules may be large and may hold secrets, so of those it gives only a digest
// and the rules' names.
func outline(text json.RawMessage) (value any) {
	if !bytes.HasPrefix(text, []byte("{")) {
		_ = json.Unmarshal(text, &value) // It was cut from valid JSON.
		return value
	}
	digest := sha256.Sum256(text)
	var rules RuleSet
	_ = json.Unmarshal(text, &rules) // Any other object has no rules.
	var names []string
	for _, rule := range rules.Rules() {
		names = append(names, rule.Name)
	}
	return strings.Join(append(names, fmt.Sprintf("sha256:%x", digest[:4])), ",")
}
