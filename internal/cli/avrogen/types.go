package avrogen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/kanon/kanon/schemas/avro"
)

func nullIndex(union *avro.Node) int {
	return slices.IndexFunc(union.Branches, func(branch *avro.Node) bool { return branch.Kind == avro.Null })
}

// optional returns the other branch of a union of null and one type, and its
// index. For any other type it returns nil.
func optional(node *avro.Node) (*avro.Node, int) {
	if null := nullIndex(node); len(node.Branches) == 2 && null >= 0 {
		return node.Branches[1-null], 1 - null
	}
	return nil, 0
}

// onlyNull reports whether node is null, or a union of null alone.
func onlyNull(node *avro.Node) bool {
	return node.Kind == avro.Null || len(node.Branches) == 1 && nullIndex(node) == 0
}

// hasNil reports whether a branch's Go type can be nil as it is. The others go
// behind a pointer.
func (g *generator) hasNil(node *avro.Node) bool {
	s, _ := g.scalarOf(node)
	return node.Kind == avro.Array || node.Kind == avro.Map || s.goType == "[]byte" || s.goType == "*big.Rat"
}

// goType spells node's Go type. A union that needs a struct is named after
// context the first time.
func (g *generator) goType(node *avro.Node, context string) string {
	if s, ok := g.scalarOf(node); ok {
		return s.goType
	}
	switch value, _ := optional(node); {
	case onlyNull(node):
		return "*struct{}"
	case node.Kind == avro.Array:
		return "[]" + g.goType(node.Elem, context+"Item")
	case node.Kind == avro.Map:
		return "map[string]" + g.goType(node.Elem, context+"Value")
	case value != nil:
		return g.branchType(value, context)
	case node.Kind != avro.Union:
		return g.typeNames[node.Name]
	}
	if g.unionNames[node] == "" {
		g.unionNames[node], g.unions = g.scope.claim(context), append(g.unions, node)
	}
	return g.unionNames[node]
}

func (g *generator) branchType(node *avro.Node, context string) string {
	if g.hasNil(node) {
		return g.goType(node, context)
	}
	return "*" + g.goType(node, context)
}

// member is a field of a generated struct: a record's field or a union's branch.
type member struct {
	goName string
	// name is the field's, and index the branch's.
	name  string
	index int
	node  *avro.Node
}

// declare writes a named type, and then the unions that it brought up.
func (g *generator) declare(node *avro.Node) {
	name := g.typeNames[node.Name]
	g.line("")
	g.comment(fmt.Sprintf("%s is the Avro %v %s. %s", name, node.Kind, node.Name, node.Doc))
	switch node.Kind {
	case avro.Fixed:
		g.fixed(name, node)
		return
	case avro.Enum:
		g.enum(name, node)
	default:
		g.record(name, node)
	}
	g.imports[wirePath] = true
	for ; len(g.unions) > 0; g.unions = g.unions[1:] {
		g.union(g.unionNames[g.unions[0]], g.unions[0])
	}
}

func (g *generator) fixed(name string, node *avro.Node) {
	chosen := g.chosenType(node)
	if chosen == "" {
		g.line("type %s [%d]byte", name, node.Size)
		return
	}
	g.line("type %s = %s\n\n// This compiles only if the type has the right size.\nvar _ = [%d]byte(%[1]s{})", name, chosen, node.Size)
}

func (g *generator) tag(avroTag, jsonTag string) string {
	tag := "avro:" + strconv.Quote(avroTag)
	if g.options.JSON {
		tag += " json:" + strconv.Quote(jsonTag)
	}
	return literal(tag)
}

func (g *generator) record(name string, node *avro.Node) {
	fields := g.fieldsOf(node)
	g.line("type %s struct {", name)
	for i, field := range node.Fields {
		g.comment(field.Doc)
		g.line("%s %s %s", fields[i].goName, g.goType(field.Type, name+fields[i].goName), g.tag(field.Name, field.Name))
	}
	g.line("}\n\n// AvroName returns the record's full name.")
	g.line("func (*%s) AvroName() string { return %q }", name, node.Name)
	g.recordEncoder(name, fields)
	g.recordDecoder(name, fields)
}

func (g *generator) union(name string, node *avro.Node) {
	names := structScope()
	var branches []member
	rule := "Set exactly one field."
	if nullIndex(node) >= 0 {
		rule = "Set one field, or none for null."
	}
	g.line("")
	g.comment(name + " is an Avro union. " + rule)
	g.line("type %s struct {", name)
	for i, branch := range node.Branches {
		if branch.Kind == avro.Null {
			continue
		}
		goName := names.claim(cmp.Or(g.typeNames[branch.Name], exported(cmp.Or(branch.Logical, branch.Label()))))
		branches = append(branches, member{goName: goName, index: i, node: branch})
		g.line("%s %s %s", goName, g.branchType(branch, name+goName), g.tag(branch.Label()+",branch", branch.Label()+",omitzero"))
	}
	g.line("}")
	g.unionEncoder(name, branches, nullIndex(node))
	g.unionDecoder(name, branches, len(node.Branches))
}

func (g *generator) enum(name string, node *avro.Node) {
	constants := make([]string, len(node.Symbols))
	g.line("type %s string\n\n// The symbols of %[1]s.\nconst (", name)
	for i, symbol := range node.Symbols {
		constants[i] = g.scope.claim(name + exported(symbol))
		g.line("%s %s = %q", constants[i], name, symbol)
	}
	g.line(")")

	g.line(appendDoc+"func (v %s) AppendAvro(dst []byte, _ int) ([]byte, error) {\nswitch v {", name)
	for i, constant := range constants {
		g.line("case %s:\nreturn wire.AppendLong(dst, %d), nil", constant, i)
	}
	g.line("}\nreturn dst, wire.NoSymbol(string(v), %q)\n}", node.Name)

	g.line(readSignature+"\nswitch r.Index(%d) {", name, len(constants))
	for i, constant := range constants {
		g.line("case %d:\n*v = %s", i, constant)
	}
	g.line("}\n}")
}
