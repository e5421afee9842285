package jsonschema

import (
	"slices"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// kind is the one thing that Confluent takes a subschema to be.
type kind string

const (
	kindEmpty       kind = "{}"
	kindTrue        kind = "true"
	kindFalse       kind = "false"
	kindNull        kind = "null"
	kindBoolean     kind = "boolean"
	kindString      kind = "string"
	kindNumber      kind = "number"
	kindObject      kind = "object"
	kindArray       kind = "array"
	kindEnum        kind = "enum"
	kindConst       kind = "const"
	kindNot         kind = "not"
	kindConditional kind = "if"
	kindReference   kind = "$ref"
	kindAllOf       kind = "allOf"
	kindAnyOf       kind = "anyOf"
	kindOneOf       kind = "oneOf"
)

// shape is a subschema, or one part of it, reduced to a single kind. A
// subschema of several parts is an allOf of them.
type shape struct {
	kind kind
	node *jsonmodel.Node
	// keyword is the one that the members of a combined shape come from, or ""
	// if they are the parts of node.
	keyword string
	members []*shape
	// target is what a reference points at.
	target  *jsonmodel.Node
	integer bool
	// whole is set if the shape stands for all of node.
	whole bool
	// These come from the annotations of a whole shape.
	hasDefault, connectBytes bool
	containsCount            jsonmodel.Span
	// distinct caches the members without repeats.
	distinct []member
}

func (s *shape) combined() bool {
	return s.kind == kindAllOf || s.kind == kindAnyOf || s.kind == kindOneOf
}

func (s *shape) acceptsAll() bool { return s.kind == kindEmpty || s.kind == kindTrue }

// shapes remembers the shape of each node.
type shapes map[*jsonmodel.Node]*shape

func (all shapes) of(n *jsonmodel.Node) *shape {
	s := all[n]
	if s != nil {
		return s
	}
	switch parts := all.parts(n); {
	case n.IsLiteral(true):
		s = &shape{kind: kindTrue}
	case n.IsLiteral(false):
		s = &shape{kind: kindFalse}
	case len(parts) == 0:
		s = &shape{kind: kindEmpty}
	case len(parts) == 1:
		s = parts[0]
	default:
		s = &shape{kind: kindAllOf, members: parts}
	}
	s.node, s.whole, all[n] = n, true, s
	s.hasDefault = s.kind != kindReference && n.Value.Get("default") != nil
	s.connectBytes = n.Annotation("connect.type") == "bytes"
	s.containsCount = jsonmodel.Span{Min: countAt(n, "minContains"), Max: countAt(n, "maxContains")}
	return s
}

func countAt(n *jsonmodel.Node, keyword string) jsonmodel.Count {
	value := n.Value.Get(keyword)
	if value == nil || value.Kind != jsontree.Number {
		return jsonmodel.Count{}
	}
	return jsonmodel.Count{N: int(jsonmodel.NewNumber(value.Text).Float), Set: true}
}

// resolved follows one reference, and no second one.
func (all shapes) resolved(s *shape) *shape {
	if s.kind == kindReference {
		return all.of(s.target)
	}
	return s
}

func (all shapes) parts(n *jsonmodel.Node) []*shape {
	var parts []*shape
	add := func(present bool, part shape) {
		if present {
			parts = append(parts, new(part))
			parts[len(parts)-1].node = n
		}
	}
	for _, ref := range [...]*jsonmodel.Ref{n.Ref, n.DynamicRef} {
		if ref != nil {
			add(true, shape{kind: kindReference, target: ref.Target})
		}
	}
	if n.Document == nil || n.Ref != nil && !modern(n) {
		return parts
	}
	add(n.Enum != nil, shape{kind: kindEnum})
	add(n.AllOf != nil, shape{kind: kindAllOf, keyword: "allOf", members: all.members(n.AllOf)})
	add(n.AnyOf != nil, shape{kind: kindAnyOf, keyword: "anyOf", members: all.members(n.AnyOf)})
	add(n.OneOf != nil, shape{kind: kindOneOf, keyword: "oneOf", members: all.members(n.OneOf)})
	add(n.Not != nil, shape{kind: kindNot})
	add(n.Const != nil, shape{kind: kindConst})
	typed := typedShapes(n)
	if types := n.Value.Get("type"); types != nil && types.Kind == jsontree.Array {
		add(true, shape{kind: kindAnyOf, keyword: "type", members: typed})
	} else {
		parts = append(parts, typed...)
	}
	for _, implied := range [...]kind{kindArray, kindObject, kindNumber, kindString} {
		add(implies(n, implied) && !slices.ContainsFunc(typed, func(s *shape) bool { return s.kind == implied }), shape{kind: implied})
	}
	add(n.If != nil || !modern(n) && (n.Then != nil || n.Else != nil), shape{kind: kindConditional})
	return parts
}

func (all shapes) members(nodes []*jsonmodel.Node) []*shape {
	var members []*shape
	for _, n := range nodes {
		// From 2019-09 on, Confluent takes each part of a member for a member.
		if s := all.of(n); modern(n) && s.kind == kindAllOf && s.keyword == "" {
			members = append(members, s.members...)
		} else {
			members = append(members, s)
		}
	}
	return members
}

// typedShapes returns one shape for each name in the type keyword.
func typedShapes(n *jsonmodel.Node) []*shape {
	var typed []*shape
	for _, name := range typeNames(n) {
		s := &shape{kind: kind(name), node: n}
		if name == "integer" {
			s.kind, s.integer = kindNumber, true
		}
		typed = append(typed, s)
	}
	return typed
}

func typeNames(n *jsonmodel.Node) []string {
	types := n.Value.Get("type")
	if types == nil {
		return nil
	}
	var names []string
	for _, name := range append([]*jsontree.Value{types}, types.Items...) {
		if jsonmodel.TypeNamed(name.Text) != 0 && !slices.Contains(names, name.Text) {
			names = append(names, name.Text)
		}
	}
	return names
}

// implies reports whether a node has keywords that belong to a kind.
func implies(n *jsonmodel.Node, k kind) bool {
	var none jsonmodel.Span
	switch k {
	case kindArray:
		return n.Tuple != nil || n.Rest != nil || n.AdditionalItems != nil || n.Contains != nil || n.UnevaluatedItems != nil ||
			n.ItemCount != none || n.Value.Get("uniqueItems") != nil
	case kindObject:
		return len(n.Properties) > 0 || len(n.Patterns) > 0 || n.Additional != nil || n.UnevaluatedProperties != nil ||
			n.PropertyNames != nil || n.Required != nil || n.Dependencies != nil || n.PropertyCount != none ||
			!modern(n) && (n.Properties != nil || n.Value.Get("patternProperties") != nil || n.Value.Get("dependencies") != nil)
	case kindNumber:
		return n.Minimum != nil || n.Maximum != nil || n.MultipleOf != nil ||
			n.Value.Get("exclusiveMinimum") != nil || n.Value.Get("exclusiveMaximum") != nil
	case kindString:
		return n.Length != none || n.Pattern != nil || n.AssertsFormat
	}
	return false
}

func modern(n *jsonmodel.Node) bool { return n.Document.Draft >= jsonmodel.Draft2019 }
