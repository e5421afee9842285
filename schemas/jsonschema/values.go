package jsonschema

import (
	"slices"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/internal/format/json/jsonvalidate"
)

// Values implements datum.Source.
func (c *codec) Values() datum.Records {
	d := describer{validator: c.validator, types: map[*jsonmodel.Node]*datum.Type{}}
	root := d.describe(c.root)
	for len(d.queue) > 0 {
		next := d.queue[0]
		d.queue = d.queue[1:]
		d.fill(next)
	}
	// The tags of a property's schema belong to the field.
	for _, property := range d.properties {
		property.Tags = nil
	}
	return &datum.JSON{Root: root, Limits: c.validator.Limits()}
}

// describer turns subschemas into the types that Confluent's Java client sees in
// them when it runs a field rule. It works through a queue, since references can
// chain further than a schema may nest.
type describer struct {
	validator  *jsonvalidate.Validator
	types      map[*jsonmodel.Node]*datum.Type
	queue      []*jsonmodel.Node
	properties []*datum.Type
}

// describe returns a node's type, which is filled in later. The node may be nil.
func (d *describer) describe(n *jsonmodel.Node) *datum.Type {
	if n == nil {
		return &datum.Type{Kind: datum.Unknown}
	}
	if d.types[n] == nil {
		d.types[n], d.queue = &datum.Type{}, append(d.queue, n)
	}
	return d.types[n]
}

func (d *describer) describeAll(kind datum.Kind, nodes []*jsonmodel.Node) *datum.Type {
	t := &datum.Type{Kind: kind, Branches: []*datum.Type{}}
	for _, n := range nodes {
		t.Branches = append(t.Branches, d.describe(n))
	}
	return t
}

func (d *describer) fill(n *jsonmodel.Node) {
	all := d.describeAll(datum.AllOf, n.Conjuncts())
	if n.OneOf != nil {
		all.Branches = append(all.Branches, d.describeAll(datum.Union, n.OneOf))
	}
	if n.AnyOf != nil {
		all.Branches = append(all.Branches, d.describeAll(datum.AnyOf, n.AnyOf))
	}
	t := d.types[n]
	switch own := d.own(n); {
	case len(all.Branches) == 0:
		*t = *own
	case own.Kind == datum.Unknown:
		*t = *all
	default:
		*t = datum.Type{Kind: datum.AllOf, Branches: append(all.Branches, own)}
	}
	t.Accepts = func(text []byte) bool { return d.validator.Accepts(n, text) }
	t.Tags, t.Checks = datum.Annotations(n.Value)
	t.Unreached = d.unreached(n)
}

// unreached describes the subschemas that field rules do not enter.
func (d *describer) unreached(n *jsonmodel.Node) []*datum.Type {
	nodes := slices.Concat(n.Tuple, []*jsonmodel.Node{n.Additional, n.Then, n.Else, n.Contains, n.UnevaluatedItems, n.UnevaluatedProperties})
	if len(n.Tuple) > 0 {
		nodes = append(nodes, n.Rest)
	}
	for _, pattern := range n.Patterns {
		nodes = append(nodes, pattern.Schema)
	}
	for _, dependency := range n.Dependencies {
		nodes = append(nodes, dependency.Schema)
	}
	return d.describeAll(datum.AllOf, slices.DeleteFunc(nodes, func(n *jsonmodel.Node) bool { return n == nil })).Branches
}

// own describes what a node says itself, without the subschemas that it applies.
func (d *describer) own(n *jsonmodel.Node) *datum.Type {
	types := n.Types()
	if types == jsonmodel.AllTypes {
		types = implied(n)
	}
	var branches []*datum.Type
	add := func(of jsonmodel.Types, build func() *datum.Type) {
		if types&of != 0 {
			branches = append(branches, build())
			types &^= of
		}
	}
	plain := func(kind datum.Kind) func() *datum.Type {
		return func() *datum.Type { return &datum.Type{Kind: kind} }
	}
	add(jsonmodel.Null, plain(datum.Null))
	add(jsonmodel.Boolean, plain(datum.Boolean))
	if types&jsonmodel.Fraction != 0 {
		add(jsonmodel.Numeric, plain(datum.Double))
	}
	add(jsonmodel.Integer, plain(datum.Int))
	add(jsonmodel.String, func() *datum.Type { return &datum.Type{Kind: datum.String, Constraints: constraints(n)} })
	add(jsonmodel.Array, func() *datum.Type { return d.array(n) })
	add(jsonmodel.Object, func() *datum.Type { return d.object(n) })
	switch {
	case len(branches) == 1:
		return branches[0]
	case len(branches) > 1:
		return &datum.Type{Kind: datum.Union, Branches: branches}
	case n.Enum != nil || n.Const != nil:
		return &datum.Type{Kind: datum.Enum}
	}
	return &datum.Type{Kind: datum.Unknown}
}

// implied returns the type that a node without the type keyword speaks of, or 0.
func implied(n *jsonmodel.Node) jsonmodel.Types {
	switch {
	case n.Rest != nil:
		return jsonmodel.Array
	case n.Properties != nil:
		return jsonmodel.Object
	case n.Minimum != nil || n.Maximum != nil || n.MultipleOf != nil:
		return jsonmodel.Numeric
	case n.Length.Min.Set || n.Length.Max.Set || n.Pattern != nil || n.Format != "":
		return jsonmodel.String
	}
	return 0
}

func (d *describer) array(n *jsonmodel.Node) *datum.Type {
	if len(n.Tuple) > 0 {
		return &datum.Type{Kind: datum.Array, Elem: d.describe(nil)}
	}
	return &datum.Type{Kind: datum.Array, Elem: d.describe(n.Rest)}
}

func (d *describer) object(n *jsonmodel.Node) *datum.Type {
	t := &datum.Type{Kind: datum.Record, Open: !n.Additional.IsLiteral(false) || len(n.Patterns) > 0}
	for _, property := range n.Properties {
		schema := property.Schema
		field := &datum.Field{Name: property.Name, Type: d.describe(schema), Inherits: inherits(schema)}
		field.Optional = !slices.Contains(n.Required, property.Name)
		field.Tags, _ = datum.Annotations(schema.Value)
		t.Fields, d.properties = append(t.Fields, field), append(d.properties, field.Type)
	}
	return t
}

// inherits reports whether a property is a reference or has one primitive type.
func inherits(n *jsonmodel.Node) bool {
	if n.Ref != nil {
		return true
	}
	primitive := []jsonmodel.Types{jsonmodel.Boolean, jsonmodel.Integer, jsonmodel.Numeric, jsonmodel.String}
	return slices.Contains(primitive, n.Types()) && !n.AppliesOthers() && n.Enum == nil && n.Const == nil
}

// constraints names the keywords that not every long base64 string fulfils.
func constraints(n *jsonmodel.Node) []string {
	var names []string
	for name, present := range map[string]bool{
		"maxLength": n.Length.Max.Set, "pattern": n.Pattern != nil, "format": n.Format != "" && n.AssertsFormat,
		"enum": n.Enum != nil, "const": n.Const != nil,
	} {
		if present {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
