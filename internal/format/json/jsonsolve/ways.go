package jsonsolve

import (
	"iter"
	"slices"
	"strconv"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// Way is one way in which a value can fail a node.
type Way struct {
	// Keyword is the one that fails, and Name the entry within it if it has any.
	Keyword, Name string
	// goal is set unless Child is.
	goal *node
	// Child is set if the way is to fail a subschema. Within then turns a goal
	// for the value that Child applies to into one for the node's value.
	Child  *jsonmodel.Node
	Within func(goal *jsonmodel.Node) *jsonmodel.Node
}

// Not returns the goal of failing n.
func (s *Solver) Not(n *jsonmodel.Node) *jsonmodel.Node {
	if n.IsLiteral(false) {
		return anything
	}
	if s.negations[n] == nil {
		s.negations[n] = &node{Not: n}
	}
	return s.negations[n]
}

// WithProperty returns the goal of an object whose property meets a goal.
func WithProperty(name string, goal *jsonmodel.Node) *jsonmodel.Node {
	return only(jsonmodel.Object, node{Required: []string{name}, Properties: []jsonmodel.Property{{Name: name, Schema: goal}}})
}

// WithoutProperties returns the goal of having none of the properties.
func WithoutProperties(names ...string) *jsonmodel.Node {
	n := only(jsonmodel.Object, node{})
	for _, name := range names {
		n.Properties = append(n.Properties, jsonmodel.Property{Name: name, Schema: nothing})
	}
	return n
}

// WithItem returns the goal of an array whose item meets a goal.
func WithItem(index int, goal *jsonmodel.Node) *jsonmodel.Node { return withItems(index, 1, goal) }

func withItems(first, count int, goal *node) *node {
	tuple := append(slices.Repeat([]*node{anything}, first), slices.Repeat([]*node{goal}, count)...)
	return only(jsonmodel.Array, node{Tuple: tuple, ItemCount: atLeast(len(tuple))})
}

func atLeast(n int) jsonmodel.Span { return jsonmodel.Span{Min: jsonmodel.Count{N: n, Set: true}} }
func atMost(n int) jsonmodel.Span  { return jsonmodel.Span{Max: jsonmodel.Count{N: n, Set: true}} }

// deny returns the goal of a value of some types that fails a node, which the
// search is to reach through cases, or else through its candidates.
func (s *Solver) deny(types jsonmodel.Types, denied *node, cases casesFunc) *node {
	goal := only(types, node{Not: denied})
	s.marks[goal] = mark{cases}
	return goal
}

// Goal accepts the values that fail in one way.
func (s *Solver) Goal(way Way) *jsonmodel.Node {
	if way.Child != nil {
		return way.Within(s.Not(way.Child))
	}
	return way.goal
}

// failing gives one case for each way to fail a node.
func (s *Solver) failing(n *node) casesFunc {
	return func(*problem) (iter.Seq[*node], bool) {
		return func(yield func(*node) bool) {
			for _, way := range s.Ways(n) {
				if !yield(s.Goal(way)) {
					return
				}
			}
		}, true
	}
}

// Ways lists every way to fail a node.
func (s *Solver) Ways(n *jsonmodel.Node) []Way {
	if ways, ok := s.ways[n]; ok {
		return ways
	}
	l := wayList{Solver: s, n: n}
	l.general()
	l.objects()
	l.arrays()
	l.scalars()
	l.combinations()
	s.budget.Spend(4 * len(l.list))
	s.ways[n] = l.list
	return l.list
}

type wayList struct {
	*Solver
	n    *node
	list []Way
}

func (l *wayList) leaf(keyword, name string, goal *node) {
	l.list = append(l.list, Way{Keyword: keyword, Name: name, goal: goal})
}

func (l *wayList) child(keyword, name string, child *node, within func(*node) *node) {
	if child != nil && !child.IsLiteral(true) {
		l.list = append(l.list, Way{Keyword: keyword, Name: name, Child: child, Within: within})
	}
}

// span adds the ways to fall short of and to exceed a pair of keywords.
func (l *wayList) span(noun string, span jsonmodel.Span, goal func(jsonmodel.Span) *node) {
	if span.Min.N > 0 {
		l.leaf("min"+noun, "", goal(atMost(span.Min.N-1)))
	}
	if span.Max.Set {
		l.leaf("max"+noun, "", goal(atLeast(span.Max.N+1)))
	}
}

func (l *wayList) general() {
	n := l.n
	if n.Excluded != 0 {
		l.leaf("type", "", only(n.Excluded, node{}))
	}
	if n.Enum != nil {
		l.leaf("enum", "", l.deny(jsonmodel.AllTypes, &node{Enum: n.Enum}, nil))
	}
	if n.Const != nil {
		l.leaf("const", "", l.deny(jsonmodel.AllTypes, &node{Enum: n.Const}, nil))
	}
	for _, ref := range [...]*jsonmodel.Ref{n.Ref, n.DynamicRef} {
		if ref != nil && isOpaque(ref) {
			l.leaf("$ref", "", l.deny(jsonmodel.AllTypes, &node{Ref: ref}, nil))
		} else if ref != nil {
			l.child("$ref", "", ref.Target, itself)
		}
	}
}

func itself(goal *node) *node { return goal }

func (l *wayList) scalars() {
	n := l.n
	bound := func(keyword string, bound *jsonmodel.Number, beyond node) {
		if bound != nil {
			l.leaf(keyword, "", only(jsonmodel.Numeric, beyond))
		}
	}
	bound("minimum", n.Minimum, node{ExclusiveMaximum: n.Minimum})
	bound("maximum", n.Maximum, node{ExclusiveMinimum: n.Maximum})
	bound("exclusiveMinimum", n.ExclusiveMinimum, node{Maximum: n.ExclusiveMinimum})
	bound("exclusiveMaximum", n.ExclusiveMaximum, node{Minimum: n.ExclusiveMaximum})
	if n.MultipleOf != nil {
		l.leaf("multipleOf", "", l.deny(jsonmodel.Numeric, &node{MultipleOf: n.MultipleOf}, nil))
	}
	l.span("Length", n.Length, func(span jsonmodel.Span) *node { return only(jsonmodel.String, node{Length: span}) })
	if n.Pattern != nil {
		l.leaf("pattern", "", l.deny(jsonmodel.String, &node{Pattern: n.Pattern}, nil))
	}
	if n.FormatCheck != "" {
		l.leaf("format", "", l.deny(jsonmodel.String, &node{Format: n.Format, FormatCheck: n.FormatCheck}, nil))
	}
}

func (l *wayList) objects() {
	n := l.n
	for _, name := range n.Required {
		l.leaf("required", name, WithoutProperties(name))
	}
	for _, property := range n.Properties {
		l.child("properties", property.Name, property.Schema, func(goal *node) *node { return WithProperty(property.Name, goal) })
	}
	for _, entry := range n.Patterns {
		l.child("patternProperties", entry.Pattern.Source, entry.Schema, func(goal *node) *node {
			return l.someKey(keySet{matching: entry.Pattern}, goal)
		})
	}
	l.child("additionalProperties", "", n.Additional, func(goal *node) *node { return l.someKey(keySet{outside: []*node{n}}, goal) })
	if n.UnevaluatedProperties != nil {
		always := l.reach([]*node{n}, (*node).Conjuncts)
		if !slices.ContainsFunc(always, func(m *node) bool { return m.Additional != nil || m != n && m.UnevaluatedProperties != nil }) {
			l.child("unevaluatedProperties", "", n.UnevaluatedProperties, func(goal *node) *node {
				return l.truly(l.someKey(keySet{outside: always}, goal))
			})
		}
	}
	if n.PropertyNames != nil {
		l.leaf("propertyNames", "", l.deny(jsonmodel.Object, &node{PropertyNames: n.PropertyNames}, l.badNames(n.PropertyNames)))
	}
	for _, dependency := range n.Dependencies {
		present := WithProperty(dependency.Name, anything)
		l.child("dependencies", dependency.Name, dependency.Schema, func(goal *node) *node { return all(present, goal) })
		for _, name := range dependency.Required {
			l.leaf("dependencies", dependency.Name, all(present, WithoutProperties(name)))
		}
	}
	l.span("Properties", n.PropertyCount, func(span jsonmodel.Span) *node { return only(jsonmodel.Object, node{PropertyCount: span}) })
}

// truly narrows a goal that only may fail the node to the values that do.
func (l *wayList) truly(goal *node) *node {
	return all(goal, l.deny(jsonmodel.AllTypes, all(l.n), nil))
}

func (l *wayList) arrays() {
	n := l.n
	for i, item := range n.Tuple {
		l.child("items", strconv.Itoa(i), item, func(goal *node) *node {
			l.budget.Spend(i / 8)
			return WithItem(i, goal)
		})
	}
	rest := "items"
	if n.Tuple != nil {
		rest = "additionalItems"
	}
	l.child(rest, "", n.Rest, func(goal *node) *node { return l.someItem(len(n.Tuple), goal) })
	if n.UnevaluatedItems != nil {
		always := l.reach([]*node{n}, (*node).Conjuncts)
		if !slices.ContainsFunc(always, func(m *node) bool { return m.Rest != nil || m != n && m.UnevaluatedItems != nil }) {
			l.child("unevaluatedItems", "", n.UnevaluatedItems, func(goal *node) *node { return l.truly(l.someItem(longestTuple(always), goal)) })
		}
	}
	l.span("Items", n.ItemCount, func(span jsonmodel.Span) *node { return only(jsonmodel.Array, node{ItemCount: span}) })
	if n.UniqueItems {
		l.leaf("uniqueItems", "", l.deny(jsonmodel.Array, &node{UniqueItems: true}, nil))
	}
	if n.Contains == nil {
		return
	}
	if least := n.Matches().Min.N; least == 1 {
		l.leaf("contains", "", only(jsonmodel.Array, node{Rest: l.Not(n.Contains)}))
	} else if least > 1 {
		l.leaf("minContains", "", l.deny(jsonmodel.Array, &node{Contains: n.Contains, ContainsCount: atLeast(least)}, l.fewMatches(n.Contains, least-1)))
	}
	if most := n.ContainsCount.Max; most.Set {
		few := &node{Contains: n.Contains, ContainsCount: jsonmodel.Span{Min: jsonmodel.Count{Set: true}, Max: most}}
		l.leaf("maxContains", "", l.deny(jsonmodel.Array, few, l.itemCases(0, max(most.N+1, 0), n.Contains, nil)))
	}
}

func (l *wayList) combinations() {
	n := l.n
	for i, member := range n.AllOf {
		l.child("allOf", strconv.Itoa(i), member, itself)
	}
	if n.AnyOf != nil {
		l.leaf("anyOf", "", l.noneOf(n.AnyOf))
	}
	if n.OneOf != nil {
		none := l.noneOf(n.OneOf)
		l.leaf("oneOf", "", none)
		l.leaf("oneOf", Overlap, l.deny(jsonmodel.AllTypes, &node{AnyOf: []*node{none, {OneOf: n.OneOf}}}, l.twoOf(n.OneOf)))
	}
	if n.Not != nil {
		l.leaf("not", "", n.Not)
	}
	if n.If != nil {
		l.child("then", "", n.Then, func(goal *node) *node { return all(n.If, goal) })
		l.child("else", "", n.Else, func(goal *node) *node { return all(l.Not(n.If), goal) })
	}
}

// Overlap is the Name of the way to fail oneOf by matching twice.
const Overlap = "overlap"

func (s *Solver) noneOf(members []*node) *node {
	goals := make([]*node, len(members))
	for i, member := range members {
		goals[i] = s.Not(member)
	}
	return all(goals...)
}
