package jsonsolve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// signature is a node's own assertions as text, with its subschemas in the
// order that the text fixes.
type signature struct {
	text     string
	children []*node
}

// same reports whether two loaded nodes assert the same things in the same way,
// whatever their annotations. It spares the search all that did not change.
func (s *Solver) same(a, b *node) bool {
	if a == b || a.Value == nil || b.Value == nil {
		return a == b
	}
	assumed := map[[2]*node]bool{}
	if !s.sameUnder(a, b, assumed) {
		return false
	}
	for pair := range assumed {
		s.alike[pair] = true
	}
	return true
}

func (s *Solver) sameUnder(a, b *node, assumed map[[2]*node]bool) bool {
	pair := [2]*node{a, b}
	if !s.budget.Spend(1) {
		return false
	}
	if alike, known := s.alike[pair]; known || a == b || assumed[pair] {
		return alike || !known
	}
	first, second := s.signature(a), s.signature(b)
	if first.text != second.text {
		return false
	}
	assumed[pair] = true
	if !slices.EqualFunc(first.children, second.children, func(x, y *node) bool { return s.sameUnder(x, y, assumed) }) {
		if s.budget.Err == nil {
			s.alike[pair] = false
		}
		return false
	}
	return true
}

func (s *Solver) signature(n *node) signature {
	if known, ok := s.signatures[n]; ok {
		return known
	}
	var text strings.Builder
	var children []*node
	child := func(label any, child *node) {
		if child != nil {
			fmt.Fprintf(&text, "%#v;", label)
			children = append(children, child)
		}
	}
	writeAssertions(&text, n)
	for i, single := range [...]*node{n.Not, n.If, n.Then, n.Else, n.Rest, n.Contains, n.UnevaluatedItems, n.Additional, n.UnevaluatedProperties, n.PropertyNames} {
		child(i, single)
	}
	for _, list := range [...][]*node{n.AllOf, n.AnyOf, n.OneOf, n.Tuple} {
		fmt.Fprintf(&text, "%t%d;", list == nil, len(list))
		children = append(children, list...)
	}
	for _, ref := range [...]*jsonmodel.Ref{n.Ref, n.DynamicRef} {
		if ref != nil && isOpaque(ref) {
			child([]string{"opaque", ref.URI}, ref.Target)
		} else if ref != nil {
			child(true, ref.Target)
		}
	}
	for _, property := range slices.SortedFunc(slices.Values(n.Properties), func(a, b jsonmodel.Property) int { return strings.Compare(a.Name, b.Name) }) {
		child(property.Name, property.Schema)
	}
	for _, entry := range n.Patterns {
		child([]string{entry.Pattern.Source}, entry.Schema)
	}
	for _, dependency := range n.Dependencies {
		fmt.Fprintf(&text, "%q%q", dependency.Name, dependency.Required)
		child(false, dependency.Schema)
	}
	s.signatures[n] = signature{text.String(), children}
	return s.signatures[n]
}

func writeAssertions(text *strings.Builder, n *node) {
	fmt.Fprintf(text, "%d %v %t %q", n.Excluded, [...]jsonmodel.Span{n.Length, n.ItemCount, n.ContainsCount, n.PropertyCount},
		n.UniqueItems, slices.Sorted(slices.Values(n.Required)))
	for i, number := range [...]*jsonmodel.Number{n.Minimum, n.Maximum, n.ExclusiveMinimum, n.ExclusiveMaximum, n.MultipleOf} {
		if number != nil {
			fmt.Fprintf(text, "n%d=%s;", i, number.Text)
		}
	}
	for _, set := range [...]*jsonmodel.ValueSet{n.Enum, n.Const} {
		if set != nil {
			fmt.Fprintf(text, "v%s", set.Values)
		}
	}
	if n.Pattern != nil {
		fmt.Fprintf(text, "p%q", n.Pattern.Source)
	}
	if n.FormatCheck != "" {
		fmt.Fprintf(text, "f%q", n.FormatCheck)
	}
}
