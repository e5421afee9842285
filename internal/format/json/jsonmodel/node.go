// Package jsonmodel loads a JSON Schema of any draft into a graph of nodes with
// its references resolved. Validation, sampling and the compatibility rules all
// work on that graph.
package jsonmodel

import (
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// Draft is an edition of JSON Schema. Later ones are greater.
type Draft int

// The drafts.
const (
	Draft4    Draft = 4
	Draft6    Draft = 6
	Draft7    Draft = 7
	Draft2019 Draft = 2019
	Draft2020 Draft = 2020
)

var draftsByPath = map[string]Draft{
	"schema": Draft4, "draft-04/schema": Draft4, "draft-06/schema": Draft6, "draft-07/schema": Draft7,
	"draft/2019-09/schema": Draft2019, "draft/2020-12/schema": Draft2020,
}

// officialPath returns what follows json-schema.org in uri, or "".
func officialPath(uri string) string {
	for _, site := range []string{"http://json-schema.org/", "https://json-schema.org/"} {
		if path, ok := strings.CutPrefix(uri, site); ok {
			return strings.TrimSuffix(path, "#")
		}
	}
	return ""
}

// Types is a set of JSON types.
type Types uint8

// The types. A number is either an Integer or a Fraction.
const (
	Null Types = 1 << iota
	Boolean
	Integer
	Fraction
	String
	Array
	Object

	Numeric  = Integer | Fraction
	AllTypes = Null | Boolean | Numeric | String | Array | Object
)

// TypeNamed returns what a name in the type keyword allows, or 0.
func TypeNamed(name string) Types { return typesByName[name] }

var typesByName = map[string]Types{
	"null": Null, "boolean": Boolean, "integer": Integer, "number": Numeric, "string": String, "array": Array, "object": Object,
}

// Count is a keyword such as maxLength, which may be absent.
type Count struct {
	N   int
	Set bool
}

// Span is a pair of keywords such as minLength and maxLength.
type Span struct{ Min, Max Count }

// Holds reports whether n lies within the span.
func (s Span) Holds(n int) bool { return n >= s.Min.N && (!s.Max.Set || n <= s.Max.N) }

// Property is a name with the schema that goes with it.
type Property struct {
	Name   string
	Schema *Node
}

// PatternProperty is one entry of patternProperties.
type PatternProperty struct {
	Pattern *Pattern
	Schema  *Node
}

// Dependency is what an object must fulfil once it has the property Name:
// either further properties or a schema.
type Dependency struct {
	Name     string
	Required []string
	Schema   *Node
}

// Node is one subschema, with its keywords in a form common to all drafts. The
// zero value accepts everything. Loaded nodes are never changed.
type Node struct {
	// Value is the node as written in Document. Both are nil in a made-up node.
	Value    *jsontree.Value
	Document *Document

	// Excluded holds the types that the node refuses; all of them for false.
	Excluded    Types
	Enum, Const *ValueSet
	Ref         *Ref
	// DynamicRef is $dynamicRef or $recursiveRef.
	DynamicRef *Ref

	// AllOf, AnyOf and OneOf are nil only if they are absent.
	AllOf, AnyOf, OneOf []*Node
	Not, If, Then, Else *Node

	Minimum, Maximum, ExclusiveMinimum, ExclusiveMaximum, MultipleOf *Number

	Length  Span
	Pattern *Pattern
	// Format is set in every draft, and AssertsFormat in those where it is more than
	// an annotation. FormatCheck names the check that is made by default, if any.
	Format, FormatCheck string
	AssertsFormat       bool

	// Tuple holds the schemas of the first items, and Rest that of all others.
	Tuple []*Node
	Rest  *Node
	// AdditionalItems is that keyword as written, even where it has no effect.
	AdditionalItems            *Node
	Contains, UnevaluatedItems *Node
	ItemCount, ContainsCount   Span
	UniqueItems                bool

	Properties                                       []Property
	Patterns                                         []PatternProperty
	Additional, UnevaluatedProperties, PropertyNames *Node
	Required                                         []string
	Dependencies                                     []Dependency
	PropertyCount                                    Span

	// RequiredPlaces holds, in a loaded node, the Place of each required name.
	RequiredPlaces []int
	// places indexes Properties if there are many.
	places map[string]int
}

// Ref is a resolved reference.
type Ref struct {
	// URI is the reference as written.
	URI string
	// Target is never nil. It accepts everything if Missing or Meta is set.
	Target *Node
	// Missing marks a reference of a stored schema that leads nowhere.
	Missing bool
	// Meta is the draft whose meta-schema is meant, if one is.
	Meta Draft
	// From is the resource that holds the reference.
	From *Resource
	// Anchor is the name that outer resources may take over, if there is one.
	Anchor string
}

// Types returns the types that the node's own type keyword allows.
func (n *Node) Types() Types { return AllTypes &^ n.Excluded }

// Place returns the index in Properties of a name, or -1.
func (n *Node) Place(name string) int {
	if n.places != nil {
		return n.places[name] - 1
	}
	for i := range n.Properties {
		if n.Properties[i].Name == name {
			return i
		}
	}
	return -1
}

// Property returns the schema declared for a name, or nil.
func (n *Node) Property(name string) *Node {
	if place := n.Place(name); place >= 0 {
		return n.Properties[place].Schema
	}
	return nil
}

// Item returns the schema of the item at an index, or nil.
func (n *Node) Item(index int) *Node {
	if index < len(n.Tuple) {
		return n.Tuple[index]
	}
	return n.Rest
}

// Matches returns how many items must and may match Contains.
func (n *Node) Matches() Span {
	span := n.ContainsCount
	if !span.Min.Set {
		span.Min = Count{N: 1, Set: true}
	}
	return span
}

// IsLiteral reports whether the node was written as that boolean. It may be nil.
func (n *Node) IsLiteral(literal bool) bool {
	return n != nil && n.Value != nil && n.Value.Kind == jsontree.Bool && (n.Excluded == 0) == literal
}

// Annotation returns the text of a keyword such as title, or "".
func (n *Node) Annotation(keyword string) string {
	if value := n.Value.Get(keyword); value != nil && value.Kind == jsontree.String {
		return value.Text
	}
	return ""
}

// AppliesOthers reports whether the node has Conjuncts or Alternatives.
func (n *Node) AppliesOthers() bool {
	return n.Ref != nil || n.AllOf != nil || n.AnyOf != nil || n.OneOf != nil || n.If != nil || n.DynamicRef != nil || n.Dependencies != nil
}

// Conjuncts returns the schemas that always apply to the node's own value.
func (n *Node) Conjuncts() []*Node {
	conjuncts := n.AllOf[:len(n.AllOf):len(n.AllOf)]
	for _, ref := range [...]*Ref{n.Ref, n.DynamicRef} {
		if ref != nil {
			conjuncts = append(conjuncts, ref.Target)
		}
	}
	return conjuncts
}

// Alternatives returns the schemas that may apply to the node's own value.
func (n *Node) Alternatives() []*Node {
	alternatives := append(n.AnyOf[:len(n.AnyOf):len(n.AnyOf)], n.OneOf...)
	for _, branch := range [...]*Node{n.If, n.Then, n.Else} {
		if branch != nil {
			alternatives = append(alternatives, branch)
		}
	}
	for _, dependency := range n.Dependencies {
		if dependency.Schema != nil {
			alternatives = append(alternatives, dependency.Schema)
		}
	}
	return alternatives
}
