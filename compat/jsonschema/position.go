package jsonschema

import (
	"slices"
	"strconv"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/schemas"
)

// nearby bounds the subschemas of one value that are searched for a keyword.
const nearby = 64

// stepKeywords lists the keywords that a step of Confluent's paths can stand for.
var stepKeywords = map[string][]string{
	"items":           {"prefixItems", "items"},
	"additionalItems": {"additionalItems", "items"},
	"minContains":     {"minContains", "contains"},
	"dependencies":    {"dependencies", "dependentRequired", "dependentSchemas"},
}

func (at step) keywords() []string {
	if keywords := stepKeywords[at.keyword]; keywords != nil {
		return keywords
	}
	return []string{at.keyword}
}

// sides returns the new and the old one of a writer's and a reader's node.
func (c change) sides(writer, reader *jsonmodel.Node) (proposed, old *jsonmodel.Node) {
	if c.Direction == compat.OldReadsNew {
		return writer, reader
	}
	return reader, writer
}

// position follows steps through the new schema as far as its own text goes.
func (c change) position(steps []step) schemas.Position {
	n, _ := c.sides(c.writer, c.reader)
	document, offset := n.Document, n.Value.Start
	for _, at := range steps {
		if at.keyword == "" {
			continue
		}
		holder, value := findNear(n, at)
		if value == nil && at.keyword == "required" {
			holder, value = findNear(n, step{"properties", at.name})
		}
		if value == nil {
			break
		}
		if holder.Document == document {
			offset = value.Start
		}
		n = childAt(holder, value)
		if n == nil {
			break
		}
	}
	return schemas.PositionAt(document.Text, offset)
}

// findNear looks for a step in n, and in the subschemas that apply to the same value.
func findNear(n *jsonmodel.Node, at step) (*jsonmodel.Node, *jsontree.Value) {
	queue := []*jsonmodel.Node{n}
	for i := 0; i < len(queue) && i < nearby; i++ {
		for _, keyword := range at.keywords() {
			if value := entryOf(queue[i].Value.Get(keyword), at); value != nil {
				return queue[i], value
			}
		}
		queue = append(append(queue, queue[i].Conjuncts()...), queue[i].Alternatives()...)
	}
	return nil, nil
}

// entryOf returns the part of a keyword's value that a step names, or nil.
func entryOf(value *jsontree.Value, at step) *jsontree.Value {
	if value == nil || at.name == "" {
		return value
	}
	for i, item := range value.Items {
		if at.keyword == "required" && item.Text == at.name || at.keyword != "required" && strconv.Itoa(i) == at.name {
			return item
		}
	}
	return value.Get(at.name)
}

// childAt returns the subschema of n that is written as value, or nil.
func childAt(n *jsonmodel.Node, value *jsontree.Value) *jsonmodel.Node {
	children := slices.Concat(n.AllOf, n.Alternatives(), n.Tuple, []*jsonmodel.Node{n.Rest, n.Additional, n.UnevaluatedItems, n.UnevaluatedProperties, n.Not, n.Contains, n.PropertyNames})
	for _, property := range n.Properties {
		children = append(children, property.Schema)
	}
	for _, entry := range n.Patterns {
		children = append(children, entry.Schema)
	}
	for _, child := range children {
		if child != nil && child.Value == value {
			return child
		}
	}
	return nil
}
