package rules

import (
	"context"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/contract"
)

// FieldType is the type of a field's value, as Confluent's clients name it.
type FieldType string

// The field types, each with the Go type in which a [FieldFunc] gets and returns
// its values. Unsigned Protobuf integers are uint64.
const (
	String  FieldType = "STRING"  // string
	Bytes   FieldType = "BYTES"   // []byte
	Int     FieldType = "INT"     // int64
	Long    FieldType = "LONG"    // int64
	Float   FieldType = "FLOAT"   // float64
	Double  FieldType = "DOUBLE"  // float64
	Boolean FieldType = "BOOLEAN" // bool
	Enum    FieldType = "ENUM"    // string, or in Protobuf int64
	Fixed   FieldType = "FIXED"   // []byte
	// A tagged Protobuf field that holds a message or a map has one of these types,
	// and nil for its value. A rule can only let it pass or fail.
	Record FieldType = "RECORD"
	Map    FieldType = "MAP"
)

// Field describes the place of a value in a record. The elements of an array and
// the values of a map are described by the field that holds them.
type Field struct {
	Name string
	// FullName is what the tag patterns of a schema's metadata match.
	FullName string
	Type     FieldType
	// Tags joins the field's inline tags and those from the metadata.
	Tags []string
	// InUnion says that the field may also hold values of other types than this
	// one and null.
	InUnion bool
}

// FieldFunc runs a rule on one value, and is never called for a null. It is called
// concurrently, and must neither change nor keep field and value. A transform
// returns the new value, in the same Go type. A condition returns [ErrFalse] if it
// does not hold, and its value is ignored.
type FieldFunc func(ctx context.Context, field *Field, value any) (any, error)

// Fields makes a field rule. The result calls visit for each value whose field
// shares a tag with the rule, or for every value if the rule has no tags. It is
// nil if there is no such field, or if an earlier transform has the same tags, mode
// and type. An executor's Compile can return both results as they are.
func (c *Context) Fields(visit FieldFunc) (Func, error) {
	rule, err := datum.NewFieldRule(c.Codec, c.Metadata, c.RuleSet, c.Rule)
	if rule == nil {
		return nil, err
	}
	condition := c.Rule.Kind == contract.Condition
	return func(ctx context.Context, body []byte) ([]byte, error) {
		var field Field
		return rule.Run(body, func(leaf datum.Leaf, value any) (any, error) {
			if leaf.Kind == datum.Null {
				return datum.Keep{}, nil
			}
			field = Field{Name: leaf.Name, FullName: leaf.FullName, Type: FieldType(leaf.Kind), Tags: leaf.Tags, InUnion: leaf.Mixed}
			result, err := visit(ctx, &field, value)
			if condition || value == nil {
				result = datum.Keep{}
			}
			return result, err
		})
	}, nil
}
