package protobuf

import (
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/internal/format/proto/protorecord"
)

// The bounds of the search for one counterexample.
const (
	searchDepth    = 4
	searchValues   = 2000
	maxCandidates  = 200
	maxRouteLength = 100
)

// integers are small first, then on either side of each type's limits.
var integers = []int64{1, 2, -1, 0, 1<<32 + 1, 1 << 31, math.MaxInt32}

// drafter makes small encoded values. A draft need not be valid: each is decoded
// by the writer before it is used.
type drafter struct{ made int }

// occurrences returns ways to set a field, each as its bytes with tags.
func (d *drafter) occurrences(f protoreflect.FieldDescriptor, depth int) [][]byte {
	var out [][]byte
	values := d.values(f, depth)
	for _, v := range values {
		out = append(out, encode(f, v))
	}
	if f.Cardinality() == protoreflect.Repeated && len(values) > 0 {
		pairs := [][]byte{encode(f, values[0], values[min(1, len(values)-1)]), encode(f, values[0], values[0])}
		out = slices.Insert(out, 1, pairs...)
	}
	return out
}

// values returns values of a field's type, without tag or length.
func (d *drafter) values(f protoreflect.FieldDescriptor, depth int) (values [][]byte) {
	switch d.made++; f.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		fields := f.Message().Fields()
		for i := 0; i < fields.Len() && depth < searchDepth && d.made < searchValues && len(values) < maxCandidates; i++ {
			for _, occurrence := range d.occurrences(fields.Get(i), depth+1) {
				values = append(values, append(d.required(f.Message(), int32(fields.Get(i).Number())), occurrence...))
			}
		}
		return append(values[:min(len(values), maxCandidates)], d.required(f.Message()))
	case protoreflect.StringKind:
		return [][]byte{[]byte("a"), []byte("b")}
	case protoreflect.BytesKind:
		return [][]byte{[]byte("a"), {0xff}}
	case protoreflect.EnumKind:
		constants := f.Enum().Values()
		for i := range min(constants.Len(), 8) {
			values = append(values, number(f, int64(constants.Get((i+1)%constants.Len()).Number())))
		}
		return values
	}
	for _, n := range integers {
		if inRange(f.Kind(), n) {
			values = append(values, number(f, n))
		}
	}
	if _, most := limitsOf(f.Kind()); most == math.MaxUint64 {
		values = append(values, number(f, -1))
	}
	return values
}

// required returns a message with only its required fields, less some.
func (d *drafter) required(m protoreflect.MessageDescriptor, except ...int32) (out []byte) {
	numbers := m.RequiredNumbers()
	for i := 0; i < numbers.Len() && d.made < 10*searchValues; i++ {
		f := m.Fields().ByNumber(numbers.Get(i))
		if slices.Contains(except, int32(f.Number())) {
			continue
		}
		var value []byte
		switch d.made++; {
		case f.Message() != nil:
			d.made += 100 // keeps a cycle of required fields shallow
			value = d.required(f.Message())
		case f.Enum() != nil:
			value = number(f, int64(f.Enum().Values().Get(0).Number()))
		case protorecord.WireType(f.Kind()) != protowire.BytesType:
			value = number(f, 0)
		}
		out = append(out, encode(f, value)...)
	}
	return out
}

func number(f protoreflect.FieldDescriptor, n int64) []byte {
	bits := uint64(n)
	switch f.Kind() {
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		bits = protowire.EncodeZigZag(n)
	case protoreflect.FloatKind:
		bits = uint64(math.Float32bits(float32(n)))
	case protoreflect.DoubleKind:
		bits = math.Float64bits(float64(n))
	}
	return protorecord.AppendNumber(nil, protorecord.WireType(f.Kind()), bits)
}

// encode gives each value its tag. The writer packs them when it encodes again.
func encode(f protoreflect.FieldDescriptor, values ...[]byte) (out []byte) {
	wireType := protorecord.WireType(f.Kind())
	for _, value := range values {
		out = protowire.AppendTag(out, f.Number(), wireType)
		if wireType == protowire.BytesType {
			out = protowire.AppendVarint(out, uint64(len(value)))
		}
		out = append(out, value...)
		if wireType == protowire.StartGroupType {
			out = protowire.AppendTag(out, f.Number(), protowire.EndGroupType)
		}
	}
	return out
}
