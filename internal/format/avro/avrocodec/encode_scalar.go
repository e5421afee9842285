package avrocodec

import (
	"encoding"
	"encoding/binary"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// encodeScalar returns the encoder of a type without parts, or nil if t does
// not fit it.
func encodeScalar(node *avro.Node, t reflect.Type) encodeFunc {
	if encode := encodeLogical(node.AsTime(), t); encode != nil {
		return encode
	}
	switch node.Kind {
	case avro.Boolean:
		if t.Kind() == reflect.Bool {
			return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
				return wire.AppendBool(dst, *(*bool)(p)), nil
			}
		}
	case avro.Int, avro.Long:
		return encodeInteger(node, t)
	case avro.Float, avro.Double:
		return encodeFloat(node, t)
	case avro.String:
		return encodeText(t, func(dst []byte, text string) ([]byte, error) { return wire.AppendString(dst, text), nil })
	case avro.Enum:
		return encodeText(t, symbolAppender(node))
	case avro.Bytes:
		if isByteSlice(t) || t.Kind() == reflect.String {
			return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
				// A slice starts as a string does, with a pointer and a length. The
				// string is copied at once, so it does not matter that the bytes can change.
				return wire.AppendString(dst, *(*string)(p)), nil
			}
		}
	case avro.Fixed:
		return encodeFixed(node, t)
	}
	return nil
}

func encodeLogical(node *avro.Node, t reflect.Type) encodeFunc {
	unit := timeUnit(node)
	switch want := logicalType(node); {
	case want == ratPointerType:
		return encodeDecimal(node, t)
	case want == timeOfDayType && isTimeOfDay(t):
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			return wire.AppendTimeOfDay(dst, *(*time.Duration)(p), unit)
		}
	case want == nil || !sameLayout(t, want):
		return nil
	case want == durationType:
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			return wire.AppendDuration(dst, *(*wire.Duration)(p)), nil
		}
	case node.Logical == "date":
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			return wire.AppendDate(dst, *(*time.Time)(p))
		}
	case strings.HasPrefix(node.Logical, "local-"):
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			return wire.AppendTimestamp(dst, wire.WallClock(*(*time.Time)(p)), unit)
		}
	}
	return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
		return wire.AppendTimestamp(dst, *(*time.Time)(p), unit)
	}
}

// encodeDecimal takes a big.Rat, or the number as text.
func encodeDecimal(node *avro.Node, t reflect.Type) encodeFunc {
	appendRat := wire.AppendBigDecimal
	if node.Logical == "decimal" {
		appendRat = func(dst []byte, value *big.Rat) ([]byte, error) {
			return wire.AppendDecimal(dst, value, node.Precision, node.Scale, node.Size)
		}
	}
	if sameLayout(t, ratType) {
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) { return appendRat(dst, (*big.Rat)(p)) }
	}
	if isByteSlice(t) {
		return nil
	}
	return encodeText(t, func(dst []byte, text string) ([]byte, error) {
		value, err := wire.Decimal(text).Rat()
		if err != nil {
			return dst, err
		}
		return appendRat(dst, value)
	})
}

func encodeInteger(node *avro.Node, t reflect.Type) encodeFunc {
	load := integerLoader(t)
	if load == nil {
		return nil
	}
	narrow := node.Kind == avro.Int
	return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
		n, ok := load(p)
		if !ok || narrow && n != int64(int32(n)) {
			return dst, wire.Errorf("%v does not fit Avro type %v", valueAt(t, p), node.Kind)
		}
		return wire.AppendLong(dst, n), nil
	}
}

// integerLoader returns a function that gives a number as an int64, and
// whether that is exact. It returns nil if t is not a number.
func integerLoader(t reflect.Type) func(unsafe.Pointer) (int64, bool) {
	switch {
	case isSigned(t) && t.Size() == 8:
		return func(p unsafe.Pointer) (int64, bool) { return *(*int64)(p), true }
	case t.Kind() == reflect.Int32:
		return func(p unsafe.Pointer) (int64, bool) { return int64(*(*int32)(p)), true }
	case isSigned(t):
		return func(p unsafe.Pointer) (int64, bool) { return valueAt(t, p).Int(), true }
	case isUnsigned(t):
		return func(p unsafe.Pointer) (int64, bool) {
			n := int64(valueAt(t, p).Uint())
			return n, n >= 0
		}
	case isFloat(t):
		return func(p unsafe.Pointer) (int64, bool) {
			f := valueAt(t, p).Float()
			return int64(f), f == math.Trunc(f) && f >= math.MinInt64 && f < math.MaxInt64
		}
	}
	return nil
}

func encodeFloat(node *avro.Node, t reflect.Type) encodeFunc {
	var load func(unsafe.Pointer) float64
	switch {
	case t.Kind() == reflect.Float32 && node.Kind == avro.Float:
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			return wire.AppendFloat(dst, *(*float32)(p)), nil
		}
	case t.Kind() == reflect.Float64:
		load = func(p unsafe.Pointer) float64 { return *(*float64)(p) }
	case t.Kind() == reflect.Float32:
		load = func(p unsafe.Pointer) float64 { return float64(*(*float32)(p)) }
	default:
		return encodeIntegerAsFloat(node, t)
	}
	return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
		value := load(p)
		if node.Kind == avro.Double {
			return wire.AppendDouble(dst, value), nil
		}
		if math.IsInf(float64(float32(value)), 0) && !math.IsInf(value, 0) {
			return dst, wire.Errorf("%v does not fit Avro type float", value)
		}
		return wire.AppendFloat(dst, float32(value)), nil
	}
}

// encodeIntegerAsFloat refuses an integer that would have to be rounded.
func encodeIntegerAsFloat(node *avro.Node, t reflect.Type) encodeFunc {
	load := integerLoader(t)
	if load == nil {
		return nil
	}
	return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
		switch n, ok := load(p); {
		case ok && node.Kind == avro.Double && fitsFloat(n, 64):
			return wire.AppendDouble(dst, float64(n)), nil
		case ok && node.Kind == avro.Float && fitsFloat(n, 32):
			return wire.AppendFloat(dst, float32(n)), nil
		}
		return dst, wire.Errorf("%v does not fit Avro type %v exactly", valueAt(t, p), node.Kind)
	}
}

// encodeText hands the text of a TextMarshaler, a string or a byte slice to
// appendText. It returns nil for other types.
func encodeText(t reflect.Type, appendText func([]byte, string) ([]byte, error)) encodeFunc {
	switch {
	case implements(t, marshalerType):
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			text, err := reflect.NewAt(t, p).Interface().(encoding.TextMarshaler).MarshalText()
			if err != nil {
				return dst, wire.Errorf("%v", err)
			}
			return appendText(dst, string(text))
		}
	case t.Kind() == reflect.String, isByteSlice(t):
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) { return appendText(dst, *(*string)(p)) }
	}
	return nil
}

func symbolAppender(node *avro.Node) func([]byte, string) ([]byte, error) {
	// A scan beats a map for a few symbols.
	const scanned = 8
	first := node.Symbols[:min(scanned, len(node.Symbols))]
	others := map[string]int{}
	for i, symbol := range node.Symbols[len(first):] {
		others[symbol] = len(first) + i
	}
	return func(dst []byte, symbol string) ([]byte, error) {
		index := slices.Index(first, symbol)
		if index < 0 {
			index = others[symbol]
			if index == 0 {
				return dst, wire.NoSymbol(symbol, node.Name)
			}
		}
		return wire.AppendLong(dst, int64(index)), nil
	}
}

func encodeFixed(node *avro.Node, t reflect.Type) encodeFunc {
	switch size := node.Size; {
	case isByteArray(t) && t.Len() == size:
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			return append(dst, unsafe.Slice((*byte)(p), size)...), nil
		}
	case isByteSlice(t):
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			value := *(*[]byte)(p)
			if len(value) != size {
				return dst, wire.Errorf("%s takes %d bytes, not %d", describe(node), size, len(value))
			}
			return append(dst, value...), nil
		}
	case t.Kind() == reflect.Uint64 && size == 8:
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			return binary.BigEndian.AppendUint64(dst, *(*uint64)(p)), nil
		}
	}
	return nil
}
