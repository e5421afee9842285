package avrogen

import (
	"slices"

	"github.com/kanon/kanon/schemas/avro"
)

const readSignature = "\n// ReadAvro reads the binary encoding into v, and uses the memory that v holds again.\nfunc (v *%s) ReadAvro(r *wire.Reader) {"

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
		g.line("if r.Index(2) == %d {\nif %s == nil {\n%[2]s = &optional.Get().%s\n}", index, at.value, field.goName)
		g.decode(value, g.branch(at, value))
		g.line("} else {\n%s = nil\n}", at.value)
	}
	g.line("r.Leave()\n}")
	g.line("\n// AvroReusable tells a deserializer that ReadAvro takes a value that is not zero.")
	g.line("func (*%s) AvroReusable() {}", name)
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
	g.line("// The optional values share one allocation.\noptional := wire.NewLazy[struct {")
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
		g.line("case %d:\n*v = %s{%s: v.%[3]s}", branch.index, name, branch.goName)
		g.decodeBranch(branch.node, place{value: "v." + branch.goName})
	}
	g.line("default:\n*v = %s{}\n}\n}", name)
}

func (g *generator) decodeBranch(node *avro.Node, at place) {
	if !g.hasNil(node) {
		g.line("%s = wire.Reuse(r, %[1]s)", at.value)
	}
	g.decode(node, g.branch(at, node))
}

func (g *generator) decode(node *avro.Node, at place) {
	s, isScalar := g.scalarOf(node)
	switch value, index := optional(node); {
	case s.refill != "":
		g.line("%s = "+s.refill, at.value, at.value)
	case isScalar:
		g.line("%s = %s", at.value, s.read)
	case node.Kind == avro.Null:
		g.line("%s = nil", at.value)
	case onlyNull(node):
		g.line("r.Index(1)\n%s = nil", at.value)
	case node.Kind == avro.Fixed:
		g.line("copy(%s[:], r.Fixed(%d))", at.operand(), node.Size)
	case node.Kind == avro.Array:
		g.line("%s = wire.RefillArray(r, %[1]s, %d, func(item *%s) {", at.value, g.minBytes.Of(node.Elem), g.goType(node.Elem, ""))
		g.decode(node.Elem, place{value: "*item"})
		g.line("})")
	case node.Kind == avro.Map:
		g.decodeMap(node, at)
	case value != nil:
		g.line("if r.Index(2) == %d {", index)
		g.decodeBranch(value, at)
		g.line("} else {\n%s = nil\n}", at.value)
	default:
		g.line("%s.ReadAvro(r)", at.operand())
	}
}

func (g *generator) decodeMap(node *avro.Node, at place) {
	g.line("%s = wire.RefillMap(r, %[1]s, %d, func() (value %s) {", at.value, g.minBytes.Of(node.Elem), g.goType(node.Elem, ""))
	if s, isScalar := g.scalarOf(node.Elem); isScalar {
		g.line("return %s\n})", s.read)
		return
	}
	g.decode(node.Elem, place{value: "value"})
	g.line("return value\n})")
}
