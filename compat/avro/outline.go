package avro

import (
	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

// outline ties a schema's types to their places in its text.
type outline struct {
	text string
	root *jsontree.Value
	// written holds the definitions that are in the text, not in a reference.
	written map[*avro.Node]*jsontree.Value
}

func newOutline(schema schemas.Schema) *outline {
	o := &outline{text: schema.Source().Text, written: map[*avro.Node]*jsontree.Value{}}
	// The text has been parsed before, so it is JSON.
	o.root, _ = jsontree.Parse(o.text, jsontree.Options{MaxDepth: len(o.text), Comments: true})
	o.note(schema.(*avro.Schema).Root(), o.root)
	return o
}

func (o *outline) note(n *avro.Node, v *jsontree.Value) {
	if n.Name != "" && !defines(v) || o.written[n] != nil || n.Kind <= avro.String {
		return
	}
	o.written[n] = v
	for i, branch := range n.Branches {
		o.note(branch, v.Items[i])
	}
	for i, field := range n.Fields {
		o.note(field.Type, v.Get("fields").Items[i].Get("type"))
	}
	if n.Elem != nil {
		o.note(n.Elem, v.Get(elemKey(n)))
	}
}

// defines tells the definition of a named type from a use of its name.
func defines(v *jsontree.Value) bool {
	kind := v.Get("type")
	return kind != nil && (kind.Text == "record" || kind.Text == "error" || kind.Text == "enum" || kind.Text == "fixed")
}

// field returns the definition of a record's field, or nil.
func (o *outline) field(record *avro.Node, index int) *jsontree.Value {
	if v := o.written[record]; v != nil {
		return v.Get("fields").Items[index]
	}
	return nil
}

// offset returns the place nearest to a fault in the new schema's text.
func (o *outline) offset(f fault, direction compat.Direction) int {
	nearest := o.root
	for _, step := range f.at.route() {
		outer, index := step.taken(direction)
		switch v := o.written[outer]; {
		case v == nil || index < 0:
		case outer.Kind == avro.Union:
			nearest = v.Items[index]
		case outer.Kind == avro.Record:
			nearest = o.field(outer, index).Get("type")
		default:
			nearest = v.Get(elemKey(outer))
		}
	}
	n := f.at.side(direction)
	key := map[string]string{ruleNameMismatch: "name", ruleSizeMismatch: "size", ruleMissingSymbols: "symbols"}[f.Rule]
	switch v := o.written[n]; {
	case v == nil:
	case key != "":
		nearest = v.Get(key)
	case f.field >= 0 && direction == compat.OldReadsNew:
		nearest = v.Get("fields")
	case f.field >= 0:
		nearest = o.field(n, f.field)
	}
	return nearest.Start
}
