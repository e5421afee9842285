package avro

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
}

// Field is one field of a record.
type Field struct {
	Name    string
	Aliases []string
	Doc     string
	Type    *Node
	// Default is the default as JSON text, or "" if there is none.
	Default string
}
