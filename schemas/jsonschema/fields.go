package jsonschema

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/schemas"
)

const (
	// fieldHops bounds how far a chain of subschemas is followed for its fields.
	fieldHops = 256
	// fieldBytes bounds the list, in which paths and shared types are repeated.
	fieldBytes = 16 << 20
	// typeDepth and typeMembers keep the description of a type short.
	typeDepth   = 3
	typeMembers = 6
)

func (s *schema) Fields() []schemas.Field {
	lister := fieldLister{seen: map[*jsonmodel.Node]bool{}}
	lister.list(s.root, "", 0, 0)
	return lister.fields
}

type fieldLister struct {
	fields []schemas.Field
	seen   map[*jsonmodel.Node]bool
	bytes  int
}

func (l *fieldLister) list(n *jsonmodel.Node, prefix string, depth, hops int) {
	if n == nil || l.seen[n] || hops > fieldHops || l.bytes > fieldBytes {
		return
	}
	l.seen[n] = true
	required := make(map[string]bool, len(n.Required))
	for _, name := range n.Required {
		required[name] = true
	}
	for _, property := range n.Properties {
		field := schemas.Field{
			Name: property.Name, Path: prefix + property.Name, Depth: depth, Required: required[property.Name],
			Type: describe(property.Schema, typeDepth), Doc: property.Schema.Annotation("description"),
		}
		if ref := property.Schema.Ref; ref != nil {
			field.Doc = cmp.Or(field.Doc, ref.Target.Annotation("description"))
		}
		if value := property.Schema.Value.Get("default"); value != nil {
			field.Default = value.String()
		}
		if l.bytes += len(field.Path) + len(field.Type); l.bytes > fieldBytes {
			return
		}
		l.fields = append(l.fields, field)
		l.list(property.Schema, field.Path+".", depth+1, hops+1)
	}
	for _, inner := range slices.Concat(n.Conjuncts(), n.AnyOf, n.OneOf, n.Tuple, []*jsonmodel.Node{n.Then, n.Else, n.Rest, n.Additional}) {
		l.list(inner, prefix, depth, hops+1)
	}
}

// describe words a node's type, as in "array<string> | null".
func describe(n *jsonmodel.Node, depth int) string {
	switch {
	case n == nil || depth == 0:
		return "any"
	case n.Types() == 0:
		return "never"
	case n.Ref != nil && n.Ref.URI != "#":
		return path.Base(strings.TrimSuffix(n.Ref.URI, "#"))
	case n.Ref != nil:
		return cmp.Or(n.Ref.Target.Annotation("title"), "#")
	case n.Const != nil || n.Enum != nil:
		return join(cmp.Or(n.Const, n.Enum).Values, " | ", (*jsontree.Value).String)
	case n.Excluded != 0:
		names := n.Value.Get("type")
		if names.Kind == jsontree.String {
			return describeAs(n, names.Text, depth)
		}
		return join(names.Items, " | ", func(name *jsontree.Value) string { return describeAs(n, name.Text, depth) })
	}
	member := func(m *jsonmodel.Node) string { return describe(m, depth-1) }
	switch {
	case len(n.OneOf)+len(n.AnyOf) > 0:
		return join(slices.Concat(n.OneOf, n.AnyOf), " | ", member)
	case len(n.AllOf) > 0:
		return join(n.AllOf, " & ", member)
	case n.Properties != nil:
		return "object"
	}
	return "any"
}

func describeAs(n *jsonmodel.Node, name string, depth int) string {
	switch {
	case name == "array" && n.Tuple == nil && n.Rest != nil:
		return "array<" + describe(n.Rest, depth-1) + ">"
	case name == "object" && n.Properties == nil && n.Additional != nil && n.Additional.Value.Kind == jsontree.Object:
		return "map<" + describe(n.Additional, depth-1) + ">"
	case name == "string" && n.Format != "":
		return "string (" + n.Format + ")"
	}
	return name
}

func join[T any](members []T, separator string, word func(T) string) string {
	var words []string
	for _, member := range members[:min(len(members), typeMembers)] {
		words = append(words, word(member))
	}
	if len(members) > typeMembers {
		words = append(words, "…")
	}
	return strings.Join(words, separator)
}
