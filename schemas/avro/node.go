package avro

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// Kind is one of Avro's types.
type Kind uint8

// The kinds of the Avro specification. An "error" type is a Record.
const (
	Null Kind = iota
	Boolean
	Int
	Long
	Float
	Double
	Bytes
	String
	Record
	Enum
	Array
	Map
	Union
	Fixed
)

var kindNames = [...]string{
	"null", "boolean", "int", "long", "float", "double", "bytes", "string",
	"record", "enum", "array", "map", "union", "fixed",
}

func (k Kind) String() string { return kindNames[k] }

// Reads reports whether the writer's kind is k, or one that is promoted to k.
func (k Kind) Reads(writer Kind) bool {
	return k == writer || Int <= writer && writer < k && k <= Double ||
		k == Bytes && writer == String || k == String && writer == Bytes
}

// Node is one type in a parsed schema. Every use of a named type shares one
// Node, so nodes can form cycles. Nodes must not be changed.
type Node struct {
	Kind Kind
	// Name is the full name of a Record, Enum or Fixed; Aliases are full too.
	Name    string
	Aliases []string
	Doc     string
	// Fields belong to a Record.
	Fields []*Field
	// Symbols belong to an Enum, as does DefaultSymbol, which may be "".
	Symbols       []string
	DefaultSymbol string
	// Elem is the type of an Array's items or a Map's values.
	Elem *Node
	// Branches belong to a Union.
	Branches []*Node
	// Size belongs to a Fixed.
	Size int
	// Logical is the logical type if it is known and valid here, or else "".
	// Precision and Scale belong to "decimal".
	Logical          string
	Precision, Scale int

	// written is the object that defines the type, if one does.
	written *jsontree.Value
	// places maps the names of many fields or symbols to their indexes.
	places map[string]int
}

// FieldIndex returns the index of a record's field, or -1.
func (n *Node) FieldIndex(name string) int {
	if n.places == nil {
		return slices.IndexFunc(n.Fields, func(f *Field) bool { return f.Name == name })
	}
	if i, ok := n.places[name]; ok && n.Kind == Record {
		return i
	}
	return -1
}

// SymbolIndex returns the index of an enum's symbol, or -1.
func (n *Node) SymbolIndex(symbol string) int {
	if n.places == nil {
		return slices.Index(n.Symbols, symbol)
	}
	if i, ok := n.places[symbol]; ok {
		return i
	}
	return -1
}

// Label is what a union calls the type: its full name, or else its kind.
func (n *Node) Label() string {
	if n.Name != "" {
		return n.Name
	}
	return n.Kind.String()
}

// String describes the type briefly, as in "array<string>" or "null | long".
func (n *Node) String() string {
	switch {
	case n.Kind == Union:
		const shown = 32
		var names []string
		for _, branch := range n.Branches[:min(len(n.Branches), shown)] {
			names = append(names, branch.String())
		}
		if len(n.Branches) > shown {
			names = append(names, "...")
		}
		return cmp.Or(strings.Join(names, " | "), "empty union")
	case n.Elem != nil:
		return n.Kind.String() + "<" + n.Elem.String() + ">"
	case n.Logical == "decimal":
		return fmt.Sprintf("decimal(%d,%d)", n.Precision, n.Scale)
	}
	return cmp.Or(n.Name, n.Logical, n.Kind.String())
}

// Field is one field of a record.
type Field struct {
	Name    string
	Aliases []string
	Doc     string
	Type    *Node
	// Default is the default as JSON text, or "" if there is none.
	Default string

	// written is the object that defines the field, and fallback its default.
	written, fallback *jsontree.Value
}
