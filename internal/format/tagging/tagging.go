// Package tagging holds what the formats share in listing and editing inline tags.
// Each format only says where its records and fields are.
package tagging

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas"
)

// Bounds on one listing or edit. A path repeats every name above it, so a small
// schema could otherwise give a very large answer.
const (
	maxEntities  = 10_000
	maxPathBytes = 2048
)

var errTooMany = fmt.Errorf("tags can be listed and edited on at most %d records and fields, with paths of at most %d bytes", maxEntities, maxPathBytes)

// List gathers the entities that have tags.
type List struct {
	found []schemas.EntityTags
	err   error
}

// Add notes an entity if it has tags. Its path is the parts joined by dots.
func (l *List) Add(entityType schemas.EntityType, tags []string, parts ...string) {
	if len(tags) == 0 || l.err != nil {
		return
	}
	path := strings.Join(parts, ".")
	if len(l.found) == maxEntities || len(path) > maxPathBytes {
		l.found, l.err = nil, errTooMany
		return
	}
	l.found = append(l.found, schemas.EntityTags{Entity: schemas.Entity{Path: path, Type: entityType}, Tags: union(tags)})
}

// Result returns what was added.
func (l *List) Result() ([]schemas.EntityTags, error) { return l.found, l.err }

// Holder is a record or a field in a copy of a schema that may be changed.
type Holder struct {
	Tags []string
	// Set replaces the tags. It is nil if they cannot be changed in this text.
	Set func([]string)
}

// InJSON returns the holder for an object in an Avro or JSON schema, or nil for nil.
func InJSON(object *jsontree.Value) *Holder {
	if object == nil {
		return nil
	}
	holder := &Holder{}
	holder.Tags, _ = datum.Annotations(object)
	if object.Kind == jsontree.Object {
		holder.Set = func(tags []string) { setInJSON(object, tags) }
	}
	return holder
}

func setInJSON(object *jsontree.Value, tags []string) {
	list := &jsontree.Value{Kind: jsontree.Array}
	for _, tag := range tags {
		list.Items = append(list.Items, &jsontree.Value{Kind: jsontree.String, Text: tag})
	}
	at := slices.IndexFunc(object.Members, func(m jsontree.Member) bool { return m.Key == datum.TagsKey })
	// The parser carves members out of shared slabs, so they are not changed in place.
	members := slices.Clone(object.Members)
	switch {
	case at < 0:
		members = append(members, jsontree.Member{Key: datum.TagsKey, Value: list})
	case len(tags) == 0:
		members = slices.Delete(members, at, at+1)
	default:
		members[at].Value = list
	}
	object.Members = members
}

// Edit makes the additions and then the removals. find returns an entity's holder
// as it is at that moment, or nil if there is no such entity.
func Edit(find func(schemas.Entity) *Holder, add, remove []schemas.EntityTags) error {
	if len(add) > maxEntities || len(remove) > maxEntities {
		return errTooMany
	}
	for i, edit := range slices.Concat(add, remove) {
		entity := edit.Entity
		entity.Type = schemas.EntityType(strings.ToLower(string(entity.Type)))
		noun, known := map[schemas.EntityType]string{schemas.RecordEntity: "record", schemas.FieldEntity: "field"}[entity.Type]
		if !known {
			return fmt.Errorf("the entityType %q is neither %s nor %s", entity.Type, schemas.RecordEntity, schemas.FieldEntity)
		}
		if len(entity.Path) > maxPathBytes {
			return errTooMany
		}
		if !utf8.ValidString(strings.Join(edit.Tags, " ")) {
			return fmt.Errorf("a tag of %q is not valid UTF-8", entity.Path)
		}
		holder := find(entity)
		if holder == nil {
			return fmt.Errorf("it has no %s at the path %q", noun, entity.Path)
		}
		before := union(holder.Tags)
		after := union(before, edit.Tags)
		if i >= len(add) {
			after = difference(before, edit.Tags)
		}
		if slices.Equal(after, before) {
			continue
		}
		if holder.Set == nil {
			return fmt.Errorf("the %s %q cannot take tags here, because it lies in a referenced schema or is a bare true or false", noun, entity.Path)
		}
		holder.Set(after)
	}
	return nil
}

// union returns each tag once, in order of first appearance.
func union(lists ...[]string) []string { return difference(slices.Concat(lists...), nil) }

// difference is union without the unwanted tags.
func difference(tags, unwanted []string) (kept []string) {
	skip := map[string]bool{}
	for _, tag := range unwanted {
		skip[tag] = true
	}
	for _, tag := range tags {
		if !skip[tag] {
			kept, skip[tag] = append(kept, tag), true
		}
	}
	return kept
}
