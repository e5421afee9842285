package datum

import (
	"math"
	"slices"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// Kind is what sort of values a Type has. The names are Confluent's.
type Kind string

// The kinds.
const (
	Null    Kind = "NULL"
	Boolean Kind = "BOOLEAN"
	Int     Kind = "INT"
	Long    Kind = "LONG"
	Float   Kind = "FLOAT"
	Double  Kind = "DOUBLE"
	String  Kind = "STRING"
	Bytes   Kind = "BYTES"
	Enum    Kind = "ENUM"
	Fixed   Kind = "FIXED"
	Record  Kind = "RECORD"
	Array   Kind = "ARRAY"
	Mapping Kind = "MAP"
	// A value of a Union has one of the branches, of an AnyOf at least one, and of
	// an AllOf all of them.
	Union Kind = "UNION"
	AnyOf Kind = "ANY_OF"
	AllOf Kind = "ALL_OF"
	// Unknown is a JSON Schema that says nothing of its values' type. Field rules
	// do not enter it.
	Unknown Kind = "UNKNOWN"
)

// Primitive reports whether the kind is null, a boolean, a number, a string or bytes.
func (k Kind) Primitive() bool {
	return k == String || k == Null || k == Boolean || k == Int || k == Long || k == Float || k == Double || k == Bytes
}

// Type describes the values in one place of a schema. Types can form cycles, and
// do not change once their format has returned them.
type Type struct {
	Kind Kind
	// Name is the full name of a named type.
	Name string
	// Fields belong to a Record. Open says that it may also hold others.
	Fields []*Field
	Open   bool
	// Defaults says that a field which is not present reads as a default, as in Protobuf.
	Defaults bool
	// TopOnly says that Confluent's Python client runs field rules only on the
	// outermost record of this type, if it holds itself.
	TopOnly bool
	// Elem is the type of an Array's items or a Mapping's values.
	Elem *Type
	// Branches belong to a Union, an AnyOf or an AllOf.
	Branches []*Type
	// Unreached holds the JSON subschemas that field rules do not enter, such as
	// additionalProperties.
	Unreached []*Type
	// Accepts, which only JSON types have, tells whether JSON text is valid here.
	Accepts func(text []byte) bool

	// Native names what an expression sees instead of the Kind, if anything.
	Native Native
	// Constants holds the numbers of a Protobuf enum.
	Constants map[string]int64
	// Constraints names what the schema demands of a string or bytes beyond that
	// type, such as "maxLength".
	Constraints []string
	// Tags holds inline tags that stand on the type and on no field. Rules do not see them.
	Tags []string
	// Checks holds the inline rules for values of the type.
	Checks []Check
}

// Native is a type of the expression language that stands in for a schema's type.
type Native uint8

// The native types. Dynamic values have no type that is known in advance.
const (
	Timestamp Native = iota + 1
	Duration
	Number
	Unsigned
	Dynamic
)

// Field is one field of a Record.
type Field struct {
	Name string
	// FullName is empty in JSON Schema, where it depends on the way to the field.
	FullName string
	Type     *Type
	Tags     []string
	Checks   []Check
	// Inherits says that a rule which selects the field around this one's record
	// also acts on this one. In Avro and JSON Schema, Confluent's Java client does
	// that to fields of a primitive type, and to those that are a $ref.
	Inherits bool
	// Whole says that a rule which selects the field by a tag is given it in one
	// piece, without a value. That is so for Protobuf's messages and maps.
	Whole bool
	// Optional says that the field has no value unless it is present.
	Optional bool
}

// Check is an inline rule.
type Check struct{ Name, Doc, Expr string }

// TagsKey is the member that holds inline tags in Avro and JSON schemas.
const TagsKey = "confluent:tags"

// Annotations reads the inline tags and rules of an object in an Avro or JSON
// schema. The object may be nil.
func Annotations(object *jsontree.Value) (tags []string, checks []Check) {
	if list := object.Get(TagsKey); list != nil {
		for _, tag := range list.Items {
			tags = append(tags, tag.Text)
		}
	}
	if list := object.Get("confluent:rules"); list != nil {
		for _, rule := range list.Items {
			fields := jsontree.Fields{Object: rule}
			checks = append(checks, Check{Name: fields.String("name"), Doc: fields.String("doc"), Expr: fields.String("expr")})
		}
	}
	return tags, checks
}

// Mixed reports whether t is a choice between several types other than null.
func (t *Type) Mixed() bool {
	others := 0
	for _, branch := range t.Branches {
		if branch.Kind != Null {
			others++
		}
	}
	return others > 1 && t.Kind != AllOf
}

// Variants returns the types that t's branches lead to, or t if it has none. The
// receiver may be nil.
func (t *Type) Variants() []*Type {
	if t == nil {
		return nil
	}
	all := []*Type{t}
	if t.Branches == nil {
		return all
	}
	var variants []*Type
	seen := map[*Type]bool{t: true}
	for i := 0; i < len(all); i++ { // The loop adds to the list.
		if all[i].Branches == nil {
			variants = append(variants, all[i])
		}
		for _, branch := range all[i].Branches {
			if !seen[branch] {
				all, seen[branch] = append(all, branch), true
			}
		}
	}
	return variants
}

// Field returns the first field of that name in t or its variants, or nil. The
// receiver may be nil.
func (t *Type) Field(name string) *Field {
	for _, variant := range t.Variants() {
		if i := variant.index(name); i >= 0 {
			return variant.Fields[i]
		}
	}
	return nil
}

func (t *Type) index(name string) int {
	return slices.IndexFunc(t.Fields, func(f *Field) bool { return f.Name == name })
}

// parts returns the types that t holds directly.
func (t *Type) parts() []*Type {
	parts := slices.Clone(t.Branches)
	if t.Elem != nil {
		parts = append(parts, t.Elem)
	}
	for _, f := range t.Fields {
		parts = append(parts, f.Type)
	}
	return parts
}

// Reachable lists t and every type that its values can hold, each once.
func (t *Type) Reachable() []*Type {
	all, seen := []*Type{t}, map[*Type]bool{t: true}
	for i := 0; i < len(all); i++ { // The loop adds to the list.
		for _, part := range all[i].parts() {
			if !seen[part] {
				all, seen[part] = append(all, part), true
			}
		}
	}
	return all
}

// leadingTo returns the types of root that are wanted or hold one that is.
func leadingTo(root *Type, wanted func(*Type) bool) map[*Type]bool {
	holders := map[*Type][]*Type{}
	found := map[*Type]bool{}
	var queue []*Type
	for _, t := range root.Reachable() {
		for _, part := range t.parts() {
			holders[part] = append(holders[part], t)
		}
		if wanted(t) {
			queue, found[t] = append(queue, t), true
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, holder := range holders[queue[0]] {
			if !found[holder] {
				queue, found[holder] = append(queue, holder), true
			}
		}
	}
	return found
}

// AsInt returns a whole number that fits a signed integer of that many bits.
func AsInt(value any, bits int) (int64, bool) {
	var n int64
	switch value := value.(type) {
	case int64:
		n = value
	case uint64:
		n = int64(value)
		if n < 0 {
			return 0, false
		}
	case float64:
		n = int64(value)
		if value != math.Trunc(value) || value < math.MinInt64 || value >= math.MaxInt64 {
			return 0, false
		}
	default:
		return 0, false
	}
	return n, n<<(64-bits)>>(64-bits) == n
}

// AsFloat returns any number as a float.
func AsFloat(value any) (float64, bool) {
	switch value := value.(type) {
	case int64:
		return float64(value), true
	case uint64:
		return float64(value), true
	case float64:
		return value, true
	}
	return 0, false
}
