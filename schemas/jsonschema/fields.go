package jsonschema

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/fieldlist"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/schemas"
)

const (
	// fieldHops bounds how far a chain of subschemas is followed for its fields.
	fieldHops = 256
	// annotationHops bounds the subschemas in which a default or a description is sought.
	annotationHops = 32
	// typeDepth and typeMembers keep the description of a type short.
	typeDepth   = 3
	typeMembers = 6
)

func (s *schema) Fields() []schemas.Field {
	l := fieldLister{defaults: map[*jsontree.Value]string{}}
	l.list([]*jsonmodel.Node{s.root}, fieldPlace{})
	return l.Fields
}

type fieldLister struct {
	fieldlist.List[*jsonmodel.Node]
	defaults map[*jsontree.Value]string
}

// fieldPlace says where in a record the properties of some subschemas lie.
type fieldPlace struct {
	prefix, branch string
	depth, hops    int
	// around describes the object, if the subschemas are one of its alternatives.
	around *object
}

// object is what several subschemas say together of one value.
type object struct {
	parts    []*jsonmodel.Node
	hasPart  map[*jsonmodel.Node]bool
	required map[string]bool
	around   *object
}

func (o *object) requires(name string) bool {
	return o != nil && (o.required[name] || o.around.requires(name))
}

func (o *object) has(n *jsonmodel.Node) bool { return o != nil && (o.hasPart[n] || o.around.has(n)) }

// gather follows $ref and allOf from nodes. It gives nil for a type that is met inside itself.
func (l *fieldLister) gather(nodes []*jsonmodel.Node, at fieldPlace) *object {
	o := &object{hasPart: map[*jsonmodel.Node]bool{}, required: map[string]bool{}, around: at.around}
	stack := slices.Clone(nodes)
	slices.Reverse(stack)
	for len(stack) > 0 {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if n == nil || o.has(n) {
			continue
		}
		if l.IsOpen(n) {
			return nil
		}
		size := len(n.Properties) + len(n.Required) + len(n.AllOf) + len(n.AnyOf) + len(n.OneOf) + len(n.Tuple)
		if !l.Admit(n, size, at.prefix) {
			continue
		}
		o.parts, o.hasPart[n] = append(o.parts, n), true
		for _, name := range n.Required {
			o.required[name] = true
		}
		for _, conjunct := range slices.Backward(n.Conjuncts()) {
			stack = append(stack, conjunct)
		}
	}
	return o
}

// list adds the fields of a value to which all of nodes apply.
func (l *fieldLister) list(nodes []*jsonmodel.Node, at fieldPlace) {
	at.hops++
	if at.hops > fieldHops {
		return
	}
	o := l.gather(nodes, at)
	if o == nil {
		return
	}
	// A property that several parts declare gets one row, at its first mention.
	declarations := map[string][]*jsonmodel.Node{}
	for _, part := range o.parts {
		for _, property := range part.Properties {
			declarations[property.Name] = append(declarations[property.Name], property.Schema)
		}
	}
	for _, part := range o.parts {
		l.Within(part, func() {
			for _, property := range part.Properties {
				if declared := declarations[property.Name]; declared != nil {
					delete(declarations, property.Name)
					l.property(property.Name, declared, o.requires(property.Name), at)
				}
			}
			l.inner(part, o, at)
		})
	}
}

func (l *fieldLister) property(name string, declared []*jsonmodel.Node, required bool, at fieldPlace) {
	field := schemas.Field{Name: name, Path: at.prefix + name, Depth: at.depth, Branch: at.branch, Required: required, Type: "any"}
	for i := 0; i < len(declared) && field.Type == "any"; i++ {
		field.Type = describe(declared[i], typeDepth)
	}
	if doc := nearest(declared, "description"); doc != nil {
		field.Doc = doc.Text
	}
	if value := nearest(declared, "default"); value != nil {
		field.Default = l.defaultText(value)
	}
	l.Add(field)
	l.list(declared, fieldPlace{prefix: field.Path + ".", branch: at.branch, depth: at.depth + 1, hops: at.hops})
}

// defaultText prints a default once, however many properties refer to it.
func (l *fieldLister) defaultText(value *jsontree.Value) string {
	if l.defaults[value] == "" {
		l.defaults[value] = value.String()
	}
	return l.defaults[value]
}

// inner lists the fields of a part's alternatives, items and map values.
func (l *fieldLister) inner(part *jsonmodel.Node, o *object, at fieldPlace) {
	alternative := func(n *jsonmodel.Node, name string) {
		within := at
		within.around = o
		if name != "" {
			within.branch = fieldlist.Branch(at.branch, name)
		}
		l.list([]*jsonmodel.Node{n}, within)
	}
	for i, members := range [][]*jsonmodel.Node{part.OneOf, part.AnyOf} {
		// An object or null, the usual way to make a field optional, is no choice between fields.
		optional := len(members) == 2 && (members[0].Types() == jsonmodel.Null || members[1].Types() == jsonmodel.Null)
		for j, member := range members {
			if optional {
				alternative(member, "")
			} else {
				alternative(member, []string{"oneOf", "anyOf"}[i]+": "+branchName(member, j))
			}
		}
	}
	if part.If != nil {
		alternative(part.Then, "then")
		alternative(part.Else, "else")
	}
	at.around = nil
	for _, element := range slices.Concat(part.Tuple, []*jsonmodel.Node{part.Rest, part.Additional}) {
		if element != nil {
			l.list([]*jsonmodel.Node{element}, at)
		}
	}
}

// branchName is an alternative's title, what it refers to, or its number from 1.
func branchName(n *jsonmodel.Node, index int) string {
	if n.Ref != nil {
		return cmp.Or(n.Annotation("title"), describe(n, 1))
	}
	return cmp.Or(n.Annotation("title"), strconv.Itoa(index+1))
}

// nearest returns a keyword's value in nodes, or else behind their $ref and allOf, or nil.
func nearest(nodes []*jsonmodel.Node, keyword string) *jsontree.Value {
	queue := slices.Clip(nodes)
	for i := 0; i < len(queue) && i < annotationHops; i++ {
		n := queue[i]
		if value := n.Value.Get(keyword); value != nil {
			return value
		}
		if n.Ref != nil {
			queue = append(queue, n.Ref.Target)
		}
		queue = append(queue, n.AllOf[:min(len(n.AllOf), annotationHops)]...)
	}
	return nil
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
