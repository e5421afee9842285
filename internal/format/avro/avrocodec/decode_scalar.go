package avrocodec

import (
	"encoding"
	"encoding/binary"
	"math"
	"math/big"
	"reflect"
	"time"
	"unsafe"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// decodeScalar returns the decoder of a type without parts, or nil if t does
// not fit it.
func decodeScalar(plan *avro.Plan, t reflect.Type) decodeFunc {
	if decode := decodeLogical(plan, t); decode != nil {
		return decode
	}
	switch plan.Reader.Kind {
	case avro.Boolean:
		if t.Kind() == reflect.Bool {
			return store((*wire.Reader).Bool)
		}
	case avro.Int, avro.Long:
		if isFloat(t) {
			return decodeFloat(plan, t)
		}
		return decodeInteger(integerReader(plan.Writer), t)
	case avro.Float, avro.Double:
		return decodeFloat(plan, t)
	case avro.Bytes, avro.String:
		if isByteSlice(t) && (plan.Reader.Kind == avro.Bytes || !implements(t, unmarshalerType)) {
			return store((*wire.Reader).Bytes)
		}
		if plan.Reader.Kind == avro.String {
			return decodeText((*wire.Reader).Text, t)
		}
		if t.Kind() == reflect.String {
			return store((*wire.Reader).Text)
		}
	case avro.Enum:
		return decodeText(symbolReader(plan), t)
	case avro.Fixed:
		return decodeFixed(plan.Reader.Size, t)
	}
	return nil
}

// store returns the decoder that keeps what read gives.
func store[T any](read func(*wire.Reader) T) decodeFunc {
	return func(r *wire.Reader, p unsafe.Pointer) error {
		*(*T)(p) = read(r)
		return r.Err()
	}
}

func decodeLogical(plan *avro.Plan, t reflect.Type) decodeFunc {
	node := plan.Reader.AsTime()
	want := logicalType(node)
	// The unit or scale that a value was written in is what gives its meaning.
	if writer := plan.Writer.AsTime(); logicalType(writer) == want {
		node = writer
	}
	count, unit := integerReader(plan.Writer), timeUnit(node)
	switch {
	case want == ratPointerType:
		return decodeDecimal(node, t)
	case want == timeOfDayType && isTimeOfDay(t):
		return store(func(r *wire.Reader) time.Duration { return r.TimeOfDay(count(r), unit) })
	case want == nil || !sameLayout(t, want):
		return nil
	case want == durationType:
		return store((*wire.Reader).Duration)
	case node.Logical == "date":
		return store((*wire.Reader).Date)
	}
	return func(r *wire.Reader, p unsafe.Pointer) error {
		*(*time.Time)(p) = wire.Timestamp(count(r), unit)
		return r.Err()
	}
}

// decodeDecimal gives a big.Rat, or the number as text.
func decodeDecimal(node *avro.Node, t reflect.Type) decodeFunc {
	read := func(r *wire.Reader, old *big.Rat) *big.Rat { return r.RefillDecimal(old, r.View(), node.Scale) }
	if node.Kind == avro.Fixed {
		read = func(r *wire.Reader, old *big.Rat) *big.Rat {
			return r.RefillDecimal(old, r.Fixed(node.Size), node.Scale)
		}
	} else if node.Logical == "big-decimal" {
		read = func(r *wire.Reader, _ *big.Rat) *big.Rat { return r.BigDecimal() }
	}
	switch {
	case t == ratPointerType:
		return func(r *wire.Reader, p unsafe.Pointer) error {
			value := (**big.Rat)(p)
			*value = read(r, *value)
			return r.Err()
		}
	case sameLayout(t, ratType):
		return func(r *wire.Reader, p unsafe.Pointer) error {
			if value := read(r, (*big.Rat)(p)); value != nil {
				*(*big.Rat)(p) = *value
			}
			return r.Err()
		}
	case isByteSlice(t):
		return nil
	}
	return decodeText(func(r *wire.Reader) string { return r.DecimalText(read(r, nil), node.Scale) }, t)
}

func integerReader(writer *avro.Node) func(*wire.Reader) int64 {
	if writer.Kind == avro.Int {
		return func(r *wire.Reader) int64 { return int64(r.Int()) }
	}
	return (*wire.Reader).Long
}

func decodeInteger(read func(*wire.Reader) int64, t reflect.Type) decodeFunc {
	if isSigned(t) && t.Size() == 8 {
		return store(read)
	}
	if !isSigned(t) && !isUnsigned(t) {
		return nil
	}
	return func(r *wire.Reader, p unsafe.Pointer) error {
		switch n, value := read(r), valueAt(t, p); {
		case isSigned(t) && !t.OverflowInt(n):
			value.SetInt(n)
		case isUnsigned(t) && n >= 0 && !t.OverflowUint(uint64(n)):
			value.SetUint(uint64(n))
		default:
			return wire.Errorf("%d does not fit Go type %v", n, t)
		}
		return r.Err()
	}
}

func decodeFloat(plan *avro.Plan, t reflect.Type) decodeFunc {
	read, integer := (*wire.Reader).Double, integerReader(plan.Writer)
	switch {
	case !isFloat(t):
		return nil
	case plan.Writer.Kind == avro.Float && t.Kind() == reflect.Float32:
		return store((*wire.Reader).Float)
	case plan.Writer.Kind == avro.Float:
		read = func(r *wire.Reader) float64 { return float64(r.Float()) }
	case plan.Reader.Kind == avro.Float:
		read = func(r *wire.Reader) float64 { return float64(float32(integer(r))) }
	case plan.Reader.Kind != avro.Double:
		// Only the schemas may call for rounding, not the Go type.
		read = func(r *wire.Reader) float64 {
			n := integer(r)
			if !fitsFloat(n, t.Bits()) {
				r.Fail(wire.Errorf("%d does not fit Go type %v exactly", n, t))
			}
			return float64(n)
		}
	case plan.Writer.Kind != avro.Double:
		read = func(r *wire.Reader) float64 { return float64(integer(r)) }
	}
	if t.Kind() == reflect.Float64 {
		return store(read)
	}
	return store(func(r *wire.Reader) float32 {
		value := read(r)
		if math.IsInf(float64(float32(value)), 0) && !math.IsInf(value, 0) {
			r.Fail(wire.Errorf("%v does not fit Go type %v", value, t))
		}
		return float32(value)
	})
}

// decodeText gives what read returns to a TextUnmarshaler or a string. It
// returns nil for other types.
func decodeText(read func(*wire.Reader) string, t reflect.Type) decodeFunc {
	switch {
	case implements(t, unmarshalerType):
		return func(r *wire.Reader, p unsafe.Pointer) error {
			text := read(r)
			if !r.Charge(len(text)) {
				return r.Err()
			}
			if err := zeroedAt(t, p).(encoding.TextUnmarshaler).UnmarshalText([]byte(text)); err != nil {
				return wire.Errorf("%v", err)
			}
			return nil
		}
	case t.Kind() == reflect.String:
		return store(read)
	}
	return nil
}

func symbolReader(plan *avro.Plan) func(*wire.Reader) string {
	return func(r *wire.Reader) string {
		written := r.Index(len(plan.Symbols))
		if written < 0 {
			return ""
		}
		if index := plan.Symbols[written]; index >= 0 {
			return plan.Reader.Symbols[index]
		}
		r.Fail(wire.NoSymbol(plan.Writer.Symbols[written], plan.Reader.Name))
		return ""
	}
}

func decodeFixed(size int, t reflect.Type) decodeFunc {
	switch {
	case isByteArray(t) && t.Len() == size:
		return func(r *wire.Reader, p unsafe.Pointer) error {
			copy(unsafe.Slice((*byte)(p), size), r.Fixed(size))
			return r.Err()
		}
	case isByteSlice(t):
		return store(func(r *wire.Reader) []byte { return r.Keep(r.Fixed(size)) })
	case t.Kind() == reflect.Uint64 && size == 8:
		return store(func(r *wire.Reader) uint64 {
			var b [8]byte
			copy(b[:], r.Fixed(size))
			return binary.BigEndian.Uint64(b[:])
		})
	}
	return nil
}
