package avro

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/tagging"
	"github.com/kanon/kanon/schemas"
)

var _ schemas.Tagger = (*Schema)(nil)

// Tags lists the records and fields that have "confluent:tags", in referenced types too.
func (s *Schema) Tags() ([]schemas.EntityTags, error) {
	var list tagging.List
	s.walkRecords(func(record *Node, field *Field, _ bool) {
		if field == nil {
			list.Add(schemas.RecordEntity, tagging.InJSON(record.written).Tags, record.Name)
		} else {
			list.Add(schemas.FieldEntity, tagging.InJSON(field.written).Tags, record.Name, field.Name)
		}
	})
	return list.Result()
}

// EditTags returns the canonical text with tags added and then others removed.
// The tags of a referenced type cannot be changed.
func (s *Schema) EditTags(add, remove []schemas.EntityTags) (string, error) {
	parsed, err := Format{}.Parse(s.source, schemas.ParseOptions{Lenient: true, Limits: s.limits})
	if err != nil {
		return "", err
	}
	edited := parsed.(*Schema)
	records, isReferenced := map[string]*Node{}, map[*Node]bool{}
	edited.walkRecords(func(record *Node, field *Field, referenced bool) {
		if field == nil {
			// A short name stands for the first record that has it, unless it is a full name too.
			short := record.Name[strings.LastIndexByte(record.Name, '.')+1:]
			records[short] = cmp.Or(records[short], record)
			records[record.Name], isReferenced[record] = record, referenced
		}
	})
	find := func(entity schemas.Entity) *tagging.Holder {
		record, object := records[entity.Path], (*jsontree.Value)(nil)
		if entity.Type == schemas.FieldEntity {
			dot := strings.LastIndexByte(entity.Path, '.')
			record = records[entity.Path[:max(dot, 0)]]
			object = record.writtenField(entity.Path[dot+1:])
		} else if record != nil {
			object = record.written
		}
		holder := tagging.InJSON(object)
		if holder != nil && isReferenced[record] {
			holder.Set = nil
		}
		return holder
	}
	if err := tagging.Edit(find, add, remove); err != nil {
		return "", err
	}
	// Parsing may already have cached the canonical text.
	return edited.print(asWritten, edited.referenced), nil
}

// writtenField returns the object that defines a field, or nil. The record may be nil.
func (n *Node) writtenField(name string) *jsontree.Value {
	if n == nil || n.FieldIndex(name) < 0 {
		return nil
	}
	return n.Fields[n.FieldIndex(name)].written
}

// walkRecords visits each record once, in reading order, with a nil field and then
// with each of its fields. referenced says that another schema defines the record.
func (s *Schema) walkRecords(visit func(record *Node, field *Field, referenced bool)) {
	seen := map[*Node]bool{}
	var walk func(n *Node, referenced bool)
	walk = func(n *Node, referenced bool) {
		if n == nil || seen[n] {
			return
		}
		seen[n] = true
		if n.Kind == Record {
			referenced = referenced || slices.Contains(s.referenced, n)
			visit(n, nil, referenced)
		}
		walk(n.Elem, referenced)
		for _, branch := range n.Branches {
			walk(branch, referenced)
		}
		for _, field := range n.Fields {
			visit(n, field, referenced)
			walk(field.Type, referenced)
		}
	}
	walk(s.root, false)
}
