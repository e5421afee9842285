package avrogen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/schemas/avro"
)

// scalar says how code handles a type without parts.
type scalar struct {
	goType string
	// read is the expression that reads one.
	read string
	// write is the call that appends the value %s.
	write    string
	fallible bool
}

var primitives = map[avro.Kind]scalar{
	avro.Boolean: {goType: "bool", read: "r.Bool()", write: "wire.AppendBool(dst, %s)"},
	avro.Int:     {goType: "int32", read: "r.Int()", write: "wire.AppendLong(dst, int64(%s))"},
	avro.Long:    {goType: "int64", read: "r.Long()", write: "wire.AppendLong(dst, %s)"},
	avro.Float:   {goType: "float32", read: "r.Float()", write: "wire.AppendFloat(dst, %s)"},
	avro.Double:  {goType: "float64", read: "r.Double()", write: "wire.AppendDouble(dst, %s)"},
	avro.Bytes:   {goType: "[]byte", read: "r.Bytes()", write: "wire.AppendBytes(dst, %s)"},
	avro.String:  {goType: "string", read: "r.Text()", write: "wire.AppendString(dst, %s)"},
}

var units = map[string]string{"millis": "time.Millisecond", "micros": "time.Microsecond", "nanos": "time.Nanosecond"}

func scalarOf(node *avro.Node) (scalar, bool) {
	logical := node.Logical
	unit := units[logical[strings.LastIndexByte(logical, '-')+1:]]
	switch {
	case logical == "date":
		return scalar{"time.Time", "r.Date()", "wire.AppendDate(dst, %s)", true}, true
	case logical == "time-millis":
		return scalar{"time.Duration", "r.TimeOfDay(int64(r.Int()), " + unit + ")", "wire.AppendTimeOfDay(dst, %s, " + unit + ")", true}, true
	case logical == "time-micros":
		return scalar{"time.Duration", "r.TimeOfDay(r.Long(), " + unit + ")", "wire.AppendTimeOfDay(dst, %s, " + unit + ")", true}, true
	case strings.HasPrefix(logical, "timestamp-"):
		return scalar{"time.Time", "wire.Timestamp(r.Long(), " + unit + ")", "wire.AppendTimestamp(dst, %s, " + unit + ")", true}, true
	case strings.HasPrefix(logical, "local-timestamp-"):
		return scalar{"time.Time", "wire.Timestamp(r.Long(), " + unit + ")", "wire.AppendTimestamp(dst, wire.WallClock(%s), " + unit + ")", true}, true
	case logical == "duration":
		return scalar{"wire.Duration", "r.Duration()", "wire.AppendDuration(dst, %s)", false}, true
	case logical == "big-decimal":
		return scalar{"*big.Rat", "r.BigDecimal()", "wire.AppendBigDecimal(dst, %s)", true}, true
	case logical == "decimal":
		unscaled := "r.View()"
		if node.Kind == avro.Fixed {
			unscaled = fmt.Sprintf("r.Fixed(%d)", node.Size)
		}
		write := fmt.Sprintf("wire.AppendDecimal(dst, %%s, %d, %d, %d)", node.Precision, node.Scale, node.Size)
		return scalar{"*big.Rat", fmt.Sprintf("r.Decimal(%s, %d)", unscaled, node.Scale), write, true}, true
	}
	s, ok := primitives[node.Kind]
	return s, ok
}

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
func hasNil(node *avro.Node) bool {
	return node.Kind == avro.Array || node.Kind == avro.Map || node.Kind == avro.Bytes || node.Logical == "decimal"
}

// goType spells node's Go type. A union that needs a struct is named after
// context the first time.
func (g *generator) goType(node *avro.Node, context string) string {
	if s, ok := scalarOf(node); ok {
		g.imports["time"] = g.imports["time"] || strings.HasPrefix(s.goType, "time.")
		g.imports["math/big"] = g.imports["math/big"] || s.goType == "*big.Rat"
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
	if hasNil(node) {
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
		g.line("type %s [%d]byte", name, node.Size)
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

func tag(value string) string { return literal("avro:" + strconv.Quote(value)) }

func (g *generator) record(name string, node *avro.Node) {
	names := structScope()
	fields := make([]member, len(node.Fields))
	g.line("type %s struct {", name)
	for i, field := range node.Fields {
		fields[i] = member{goName: names.claim(exported(field.Name)), name: field.Name, node: field.Type}
		g.comment(field.Doc)
		g.line("%s %s %s", fields[i].goName, g.goType(field.Type, name+fields[i].goName), tag(field.Name))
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
		g.line("%s %s %s", goName, g.branchType(branch, name+goName), tag(branch.Label()+",branch"))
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
