package avrogen

import (
	"slices"

	"github.com/kanon/kanon/schemas/avro"
)

const readSignature = "\n// ReadAvro reads the binary encoding into v, which must be zero.\nfunc (v *%s) ReadAvro(r *wire.Reader) {"

func (g *generator) recordDecoder(name string, fields []member) {
	g.line(readSignature+"\nif !r.Enter() {\nreturn\n}", name)
	shared := g.sharedAllocation(fields)
	for _, field := range fields {
		at := place{value: "v." + field.goName}
		if !shared || !g.isOptionalScalar(field) {
			g.decode(field.node, at)
			continue
		}
		value, index := optional(field.node)
		g.line("if r.Index(2) == %d {\n%s = &optional.%s", index, at.value, field.goName)
		g.decode(value, place{value: "optional." + field.goName})
		g.line("}")
	}
	g.line("r.Leave()\n}")
}

func (g *generator) isOptionalScalar(field member) bool {
	value, _ := optional(field.node)
	return value != nil && !g.hasNil(value) && value.Kind != avro.Record && value.Kind != avro.Fixed
}

// sharedAllocation declares room for a record's optional scalars, if it has several.
func (g *generator) sharedAllocation(fields []member) bool {
	fields = slices.DeleteFunc(slices.Clone(fields), func(field member) bool { return !g.isOptionalScalar(field) })
	if len(fields) < 2 {
		return false
	}
	g.line("// The optional values share one allocation.\noptional := wire.New[struct {")
	for _, field := range fields {
		value, _ := optional(field.node)
		g.line("%s %s", field.goName, g.goType(value, ""))
	}
	g.line("}](r)")
	return true
}

func (g *generator) unionDecoder(name string, branches []member, count int) {
	g.line(readSignature+"\nswitch r.Index(%d) {", name, count)
	for _, branch := range branches {
		g.line("case %d:", branch.index)
		g.decodeBranch(branch.node, place{value: "v." + branch.goName})
	}
	g.line("}\n}")
}

func (g *generator) decodeBranch(node *avro.Node, at place) {
	if !g.hasNil(node) {
		g.line("%s = wire.New[%s](r)", at.value, g.goType(node, ""))
	}
	g.decode(node, g.branch(at, node))
}

func (g *generator) decode(node *avro.Node, at place) {
	s, isScalar := g.scalarOf(node)
	switch value, index := optional(node); {
	case isScalar:
		g.line("%s = %s", at.value, s.read)
	case node.Kind == avro.Null:
	case onlyNull(node):
		g.line("r.Index(1)")
	case node.Kind == avro.Fixed:
		g.line("copy(%s[:], r.Fixed(%d))", at.operand(), node.Size)
	case node.Kind == avro.Array:
		g.line("%s = wire.ReadArray(r, %d, func(item *%s) {", at.value, g.minBytes.Of(node.Elem), g.goType(node.Elem, ""))
		g.decode(node.Elem, place{value: "*item"})
		g.line("})")
	case node.Kind == avro.Map:
		g.decodeMap(node, at)
	case value != nil:
		g.line("if r.Index(2) == %d {", index)
		g.decodeBranch(value, at)
		g.line("}")
	default:
		g.line("%s.ReadAvro(r)", at.operand())
	}
}

func (g *generator) decodeMap(node *avro.Node, at place) {
	g.line("%s = wire.ReadMap(r, %d, func() (value %s) {", at.value, g.minBytes.Of(node.Elem), g.goType(node.Elem, ""))
	if s, isScalar := g.scalarOf(node.Elem); isScalar {
		g.line("return %s\n})", s.read)
		return
	}
	g.decode(node.Elem, place{value: "value"})
	g.line("return value\n})")
}
