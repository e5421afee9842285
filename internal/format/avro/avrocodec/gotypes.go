// Package avrocodec moves Go values to and from Avro's binary encoding. It
// compiles a plan once for a schema and a Go type: a tree of closures that
// address a value's parts through unsafe pointers.
//
// # Why the unsafe pointers are valid
//
// Each closure is compiled for one reflect.Type, and is only ever given a
// pointer to a live value of that type. Every use of unsafe rests on this:
//
//   - The first pointer comes from a *T, from reflect.New, or from the address of
//     a local variable, and the closure was compiled for that same type.
//   - A cast such as (*int64)(p) or (*time.Time)(p), and reflect.NewAt, happen only
//     after compilation has checked the type's identity, or its kind where a named
//     type has the layout of its underlying one.
//   - unsafe.Add goes to a struct field by the offset that reflect reports, or to
//     an item below a slice's capacity, so it never leaves the allocation.
//     unsafe.Slice covers a byte array whose length was checked against the schema.
//   - Pointers are always stored through a pointer type and never kept as
//     uintptr, so the garbage collector sees them all.
//   - unsafe.Sizeof only counts memory against the limit on a record.
//
// The few uses that also rely on how Go lays out slices, maps and interface
// values say so where they stand.
package avrocodec

import (
	"encoding"
	"math/big"
	"math/bits"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

var (
	anyType         = reflect.TypeFor[any]()
	stringType      = reflect.TypeFor[string]()
	genericMapType  = reflect.TypeFor[map[string]any]()
	timeType        = reflect.TypeFor[time.Time]()
	timeOfDayType   = reflect.TypeFor[time.Duration]()
	durationType    = reflect.TypeFor[wire.Duration]()
	ratType         = reflect.TypeFor[big.Rat]()
	ratPointerType  = reflect.TypeFor[*big.Rat]()
	marshalerType   = reflect.TypeFor[encoding.TextMarshaler]()
	unmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()
	converterType   = reflect.TypeFor[unionConverter]()
)

// unionConverter is hamba/avro's interface for a type that stands for a union.
type unionConverter interface {
	FromAny(payload any) error
	ToAny() (any, error)
}

// genericTypes holds what each kind decodes to in an interface value.
var genericTypes = map[avro.Kind]reflect.Type{
	avro.Boolean: reflect.TypeFor[bool](),
	avro.Int:     reflect.TypeFor[int](),
	avro.Long:    reflect.TypeFor[int64](),
	avro.Float:   reflect.TypeFor[float32](),
	avro.Double:  reflect.TypeFor[float64](),
	avro.Bytes:   reflect.TypeFor[[]byte](),
	avro.String:  stringType,
	avro.Enum:    stringType,
	avro.Array:   reflect.TypeFor[[]any](),
	avro.Map:     genericMapType,
	avro.Record:  genericMapType,
}

// genericType returns the type of node's values in an interface, which is nil
// for null and for a union.
func genericType(node *avro.Node) reflect.Type {
	if t := logicalType(node); t != nil {
		return t
	}
	if node.Kind == avro.Fixed {
		return reflect.ArrayOf(node.Size, reflect.TypeFor[byte]())
	}
	return genericTypes[node.Kind]
}

// logicalType returns the Go type that node's logical type calls for, or nil.
func logicalType(node *avro.Node) reflect.Type {
	switch logical := node.Logical; {
	case logical == "date", strings.Contains(logical, "timestamp-"):
		return timeType
	case strings.HasPrefix(logical, "time-"):
		return timeOfDayType
	case strings.HasSuffix(logical, "decimal"):
		return ratPointerType
	case logical == "duration":
		return durationType
	}
	return nil
}

// timeUnit returns the unit of a timestamp or a time of day.
func timeUnit(node *avro.Node) time.Duration {
	switch {
	case strings.HasSuffix(node.Logical, "-millis"):
		return time.Millisecond
	case strings.HasSuffix(node.Logical, "-micros"):
		return time.Microsecond
	}
	return time.Nanosecond
}

func isTimeOfDay(t reflect.Type) bool {
	return t == timeOfDayType || t == reflect.TypeFor[wire.TimeOfDay]()
}

// sameLayout reports whether t is the struct type want or is declared from it.
func sameLayout(t, want reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(want)
}

func implements(t, methods reflect.Type) bool { return reflect.PointerTo(t).Implements(methods) }

func isSigned(t reflect.Type) bool   { return t.Kind() >= reflect.Int && t.Kind() <= reflect.Int64 }
func isUnsigned(t reflect.Type) bool { return t.Kind() >= reflect.Uint && t.Kind() <= reflect.Uint64 }
func isFloat(t reflect.Type) bool    { return t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64 }

// fitsFloat reports whether a float of 32 or 64 bits holds n exactly.
func fitsFloat(n int64, size int) bool {
	magnitude := uint64(max(n, -n))
	digits := bits.Len64(magnitude) - bits.TrailingZeros64(magnitude)
	return digits <= 24 || size == 64 && digits <= 53
}

func isByteSlice(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func isByteArray(t reflect.Type) bool {
	return t.Kind() == reflect.Array && t.Elem().Kind() == reflect.Uint8
}

func isStringMap(t reflect.Type) bool {
	return t.Kind() == reflect.Map && t.Key().Kind() == reflect.String
}

// isGenericMap reports whether t is map[string]any or is declared from it.
func isGenericMap(t reflect.Type) bool {
	return t.Kind() == reflect.Map && t.Key() == stringType && t.Elem() == anyType
}

// isPointer leaves out pointers to pointers, whose chain may have no end.
func isPointer(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && t.Elem().Kind() != reflect.Pointer
}

// indirect returns what t points to, or else t.
func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// canBeNil reports whether t has a nil, which isNil then recognises.
func canBeNil(t reflect.Type) bool {
	kind := t.Kind()
	return kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map || kind == reflect.Interface
}

// isNil tests the first word of a pointer, slice, map or interface. In each
// of them that word is a pointer, and is nil exactly when the value is.
func isNil(p unsafe.Pointer) bool { return *(*unsafe.Pointer)(p) == nil }

// sliceHeader is the layout of every slice, as in reflect.SliceHeader, but with
// data as a pointer that the garbage collector follows.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// valueAt returns the addressable value of type t that p points to.
func valueAt(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }

// zeroedAt makes the t that p points to zero, and returns the pointer to it. The
// methods of a program's own types may count on a zero receiver.
func zeroedAt(t reflect.Type, p unsafe.Pointer) any {
	pointer := reflect.NewAt(t, p)
	pointer.Elem().SetZero()
	return pointer.Interface()
}

// describe names an Avro type in an error.
func describe(node *avro.Node) string {
	switch {
	case node.Kind == avro.Union:
		names := make([]string, len(node.Branches))
		for i, branch := range node.Branches {
			names[i] = branch.Label()
		}
		return "union [" + strings.Join(names, ", ") + "]"
	case node.Name != "":
		return node.Kind.String() + " " + node.Name
	case node.Logical != "":
		return node.Logical
	}
	return node.Kind.String()
}

func mismatch(node *avro.Node, t reflect.Type) error {
	return wire.Errorf("Go type %v does not fit Avro type %s", t, describe(node))
}

// noSharedField is the error for a struct that is surely meant for another record.
func noSharedField(record *avro.Node, t reflect.Type) error {
	return wire.Errorf("Go type %v has none of the fields of %s; check its avro tags", t, describe(record))
}

// opcode marks the commonest pairs of Avro and Go type, which a record's loop
// handles without a call.
type opcode uint8

const (
	opCall opcode = iota
	opString
	opBool
	opInt   // int in a Go int
	opInt32 // int in an int32
	opLong
	opFloat
	opDouble
	opNullableString // ["null", "string"] in a *string
	opNullableLong   // ["null", "long"] in an *int64
)

func opcodeFor(node *avro.Node, t reflect.Type) opcode {
	if node.Kind == avro.Union {
		if len(node.Branches) != 2 || node.Branches[0].Kind != avro.Null || t.Kind() != reflect.Pointer {
			return opCall
		}
		return nullableOpcodes[opcodeFor(node.Branches[1], t.Elem())]
	}
	if reflect.PointerTo(t).NumMethod() > 0 {
		return opCall
	}
	return opcodes[kindPair{node.Kind, t.Kind()}]
}

type kindPair struct {
	avro avro.Kind
	kind reflect.Kind
}

var (
	opcodes = map[kindPair]opcode{
		{avro.String, reflect.String}:  opString,
		{avro.Boolean, reflect.Bool}:   opBool,
		{avro.Int, reflect.Int}:        opInt,
		{avro.Int, reflect.Int32}:      opInt32,
		{avro.Long, reflect.Int64}:     opLong,
		{avro.Float, reflect.Float32}:  opFloat,
		{avro.Double, reflect.Float64}: opDouble,
	}
	nullableOpcodes = map[opcode]opcode{opString: opNullableString, opLong: opNullableLong}
)
