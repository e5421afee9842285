package avrogen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kanon/kanon/schemas/avro"
)

const (
	appendDoc       = "\n// AppendAvro appends the binary encoding of v.\n"
	appendSignature = appendDoc + "func (v *%s) AppendAvro(dst []byte, depth int) (_ []byte, err error) {"
)

// place is where a value lies within the method that is being written.
type place struct {
	// value is its expression, which starts with a * if it is behind a pointer.
	value string
	// wrap is the expression that adds the place to the error %s.
	wrap string
	// depth counts the levels around it, and loops the loops.
	depth, loops int
}

// operand spells the value before a dot or a bracket, where Go follows pointers.
func (p place) operand() string {
	operand := strings.TrimPrefix(p.value, "*")
	if strings.HasPrefix(operand, "*") {
		return "(" + operand + ")"
	}
	return operand
}

// branch returns the place of the value that a branch's non-nil field holds.
func (g *generator) branch(p place, node *avro.Node) place {
	if !g.hasNil(node) {
		p.value = "*" + p.value
	}
	return p
}

// variable names a loop's variable apart from those of the loops around it.
func (p place) variable(name string) string {
	if p.loops == 0 {
		return name
	}
	return name + strconv.Itoa(p.loops+1)
}

func (p place) inside(value, wrap string) place {
	return place{value: value, wrap: fmt.Sprintf(p.wrap, wrap), depth: p.depth + 1, loops: p.loops + 1}
}

func (g *generator) recordEncoder(name string, fields []member) {
	g.line(appendSignature+"\nif depth <= 0 {\nreturn dst, wire.TooDeep()\n}", name)
	for _, field := range fields {
		g.encode(field.node, place{value: "v." + field.goName, wrap: "wire.InField(%s, " + strconv.Quote(field.name) + ")", depth: 1})
	}
	g.line("return dst, nil\n}")
}

func (g *generator) unionEncoder(name string, branches []member, null int) {
	g.line(appendSignature+"\nset := 0", name)
	for _, branch := range branches {
		g.line("if v.%s != nil {\nset++\ndst = wire.AppendLong(dst, %d)", branch.goName, branch.index)
		g.encode(branch.node, g.branch(place{value: "v." + branch.goName, wrap: "%s"}, branch.node))
		g.line("}")
	}
	if null >= 0 {
		g.line("if set == 0 {\nreturn wire.AppendLong(dst, %d), nil\n}", null)
	}
	g.line("if set != 1 {\nreturn dst, wire.NotOneBranch(set)\n}\nreturn dst, nil\n}")
}

func (g *generator) encode(node *avro.Node, at place) {
	s, isScalar := g.scalarOf(node)
	switch value, index := optional(node); {
	case isScalar && s.fallible:
		g.checked(fmt.Sprintf(s.write, at.value), at)
	case isScalar:
		g.line("dst = "+s.write, at.value)
	case node.Kind == avro.Null:
	case onlyNull(node):
		g.line("dst = wire.AppendLong(dst, 0)")
	case node.Kind == avro.Fixed:
		g.line("dst = append(dst, %s[:]...)", at.operand())
	case node.Kind == avro.Array, node.Kind == avro.Map:
		g.encodeBlock(node, at)
	case value != nil:
		g.line("if %s == nil {\ndst = wire.AppendLong(dst, %d)\n} else {\ndst = wire.AppendLong(dst, %d)", at.value, 1-index, index)
		g.encode(value, g.branch(at, value))
		g.line("}")
	case at.depth == 0:
		g.checked(at.operand()+".AppendAvro(dst, depth)", at)
	default:
		g.checked(fmt.Sprintf("%s.AppendAvro(dst, depth-%d)", at.operand(), at.depth), at)
	}
}

func (g *generator) checked(call string, at place) {
	g.line("if dst, err = %s; err != nil {\nreturn dst, "+at.wrap+"\n}", call, "err")
}

func (g *generator) encodeBlock(node *avro.Node, at place) {
	g.line("dst = wire.AppendCount(dst, len(%s))", at.value)
	i, key, value := at.variable("i"), at.variable("key"), at.variable("value")
	switch unused := onlyNull(node.Elem); {
	case node.Kind == avro.Array && node.Elem.Kind == avro.Null:
		g.line("dst = append(dst, 0)")
		return
	case node.Kind == avro.Map && unused:
		g.line("for %s := range %s {\ndst = wire.AppendString(dst, %[1]s)", key, at.value)
	case node.Kind == avro.Map:
		g.line("for %s, %s := range %s {\ndst = wire.AppendString(dst, %[1]s)", key, value, at.value)
	case unused:
		g.line("for range %s {", at.value)
	default:
		g.line("for %s := range %s {", i, at.value)
	}
	if node.Kind == avro.Map {
		g.encode(node.Elem, at.inside(value, "wire.InKey(%s, "+key+")"))
	} else {
		g.encode(node.Elem, at.inside(at.value+"["+i+"]", "wire.InItem(%s, "+i+")"))
	}
	g.line("}\ndst = append(dst, 0)")
}
