package jsonschema

import (
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// visitCost is what looking at one schema or property counts against the budget.
const visitCost = 16

// withDefaults returns a document in which each missing property that has a default
// has it, after the given ones. It follows $ref and allOf, but no alternatives. If the
// text is not JSON, or the result would be invalid or too large, the text stays as it is.
func (c *codec) withDefaults(text []byte) []byte {
	document, err := jsontree.Parse(string(text), jsontree.Options{MaxDepth: c.limits.RecordDepth})
	if err != nil {
		return text
	}
	f := filler{budget: c.limits.RecordBytes, depth: c.limits.RecordDepth, added: map[*jsontree.Value]bool{}}
	f.fill(c.root, document)
	if len(f.added) == 0 || f.budget < 0 {
		return text
	}
	filled := document.Append(nil)
	if c.validator.Validate(filled) != nil {
		return text
	}
	return filled
}

type filler struct {
	// budget and depth are the memory and the levels that remain.
	budget, depth int
	// added holds the defaults, which belong to the schema and must not be changed.
	added map[*jsontree.Value]bool
}

func (f *filler) fill(n *jsonmodel.Node, value *jsontree.Value) {
	f.budget -= visitCost
	if n == nil || f.budget < 0 || f.depth == 0 || f.added[value] {
		return
	}
	f.depth--
	defer func() { f.depth++ }()
	for _, part := range n.Conjuncts() {
		f.fill(part, value)
	}
	for i, item := range value.Items {
		f.fill(n.Item(i), item)
	}
	if value.Kind != jsontree.Object {
		return
	}
	given := make(map[string]bool, len(value.Members))
	for _, member := range value.Members {
		given[member.Key] = true
		f.fill(n.Property(member.Key), member.Value)
	}
	for _, property := range n.Properties {
		f.budget -= visitCost
		fallback := nearest([]*jsonmodel.Node{property.Schema}, "default")
		if fallback != nil && !given[property.Name] {
			value.Members = append(value.Members, jsontree.Member{Key: property.Name, Value: fallback})
			f.added[fallback] = true
			f.budget -= len(property.Name) + fallback.End - fallback.Start
		}
	}
}
