// Package datum gives rules the values inside encoded records, in any format. It
// holds what the formats have in common: a model of a schema's types, the Go form
// of values, and the choice of the fields that a rule acts on. Each format's codec
// adds the reading and rewriting of its own bytes, behind [Records].
//
// A value is nil, a bool, an int64, a uint64, a float64, a string, a []byte, an
// [Instant], a time.Duration, a [Decimal], a []any, a [Map] or an [Object].
package datum

import (
	"errors"
	"fmt"
	"time"

	"github.com/kanon/kanon/schemas"
)

// Records reads and changes the bodies of one message type. It is safe for
// concurrent use, and reports a record that does not fit as a *schemas.RecordError.
type Records interface {
	// Type describes the records.
	Type() *Type
	// Open checks the structure of body and returns its value, which refers to
	// body. The fields of an Object are decoded only when they are asked for.
	Open(body []byte) (any, error)
	// Encode returns the body of a value.
	Encode(value any) ([]byte, error)
	// Rewrite calls visit for each selected value of body, and returns a body
	// with the values that visit gave. That may be body itself, which is never
	// changed. The selection must have been made for Type.
	Rewrite(body []byte, selection *Selection, visit Visit) ([]byte, error)
}

// Source is a schemas.Codec whose records rules can work on.
type Source interface {
	// Values describes the codec's schema anew on each call: keep the result.
	Values() Records
}

// Of returns the records of a codec.
func Of(codec schemas.Codec) (Records, error) {
	source, ok := codec.(Source)
	if !ok {
		return nil, errors.New("rules cannot read the records of this format")
	}
	return source.Values(), nil
}

// Object is a record, a message or a JSON object. It is not safe for concurrent use.
type Object interface {
	// Type is nil for a JSON object.
	Type() *Type
	// Get returns a field's value, and false if there is no such field. An unset
	// Protobuf field has its default.
	Get(name string) (value any, found bool, err error)
	// Has reports whether a field is present, by the rules of the format.
	Has(name string) bool
	// Names lists the fields that are present.
	Names() []string
}

// Map is an Avro or Protobuf map, or one that a rule made. It keeps its order.
type Map []Entry

// Entry is one entry of a Map. Its key is a string, a bool or an integer.
type Entry struct{ Key, Value any }

// Instant is a point in time.
type Instant struct {
	Time time.Time
	// Stored is the number that an Avro record holds for it, and otherwise nil.
	Stored any
}

// Entries returns the entries of a Map or the fields of an Object. It reports
// false for any other value.
func Entries(value any) (entries Map, ok bool, err error) {
	object, ok := value.(Object)
	if !ok {
		entries, ok = value.(Map)
		return entries, ok, nil
	}
	for _, name := range object.Names() {
		field, _, err := object.Get(name)
		if err != nil {
			return nil, true, err
		}
		entries = append(entries, Entry{name, field})
	}
	return entries, true, nil
}

// ErrMisfit is in the error of a rule whose result cannot be encoded.
var ErrMisfit = errors.New("its result does not fit the schema")

// Misfit marks the error of encoding a rule's result.
func Misfit(err error) error { return fmt.Errorf("%w: %w", ErrMisfit, err) }

// Mismatch returns the error for a value that a rule gave where it does not fit.
func Mismatch(wanted string, value any) error {
	found := "a map"
	switch value := value.(type) {
	case nil:
		found = "null"
	case bool, int64, uint64, float64, time.Duration:
		found = fmt.Sprint(value)
	case string:
		// The text itself may be what a rule is there to hide.
		found = "a string"
	case []byte:
		found = "bytes"
	case Instant:
		found = "a timestamp"
	case Decimal:
		found = "a decimal"
	case []any:
		found = "a list"
	}
	return &schemas.RecordError{Message: fmt.Sprintf("expected %s, found %s", wanted, found)}
}
