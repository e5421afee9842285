package console

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/javafloat"
	"github.com/kanon/kanon/internal/base/properties"
)

// plainType is one of Kafka's own serializers, which use no schema.
type plainType struct {
	name string
	// size is a number's width in bytes, and 0 for text.
	size  int
	float bool
}

var plainTypes = []plainType{
	{name: "String"}, {name: "ByteArray"},
	{name: "Long", size: 8}, {name: "Integer", size: 4}, {name: "Short", size: 2},
	{name: "Double", size: 8, float: true}, {name: "Float", size: 4, float: true},
}

// readPlainType returns the type of the class that a property names, or nil if
// it names none or one of Confluent's. The suffix is "Serializer" or "Deserializer".
func readPlainType(p *properties.Set, name, suffix string) *plainType {
	var classes []string
	for _, t := range plainTypes {
		classes = append(classes, t.name+suffix)
	}
	classes = append(classes, "KafkaAvro"+suffix, "KafkaProtobuf"+suffix, "KafkaJsonSchema"+suffix)
	class := p.Class(classes, name)
	for i, t := range plainTypes {
		if class == t.name+suffix {
			return &plainTypes[i]
		}
	}
	return nil
}

func (t plainType) parse(text string) ([]byte, error) {
	if t.size == 0 {
		return append([]byte{}, text...), nil
	}
	bits, err := t.parseBits(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("%q is no valid %s", text, t.name)
	}
	return binary.BigEndian.AppendUint64(nil, bits)[8-t.size:], nil
}

func (t plainType) parseBits(text string) (uint64, error) {
	if !t.float {
		number, err := strconv.ParseInt(text, 10, 8*t.size)
		return uint64(number), err
	}
	number, err := strconv.ParseFloat(text, 8*t.size)
	if t.size == 4 {
		return uint64(math.Float32bits(float32(number))), err
	}
	return math.Float64bits(number), err
}

func (t plainType) print(dst, data []byte) ([]byte, error) {
	if t.size == 0 {
		return append(dst, data...), nil
	}
	if len(data) != t.size {
		return dst, fmt.Errorf("%sDeserializer needs %d bytes and got %d bytes", t.name, t.size, len(data))
	}
	var padded [8]byte
	copy(padded[:], data)
	bits, unused := binary.BigEndian.Uint64(padded[:]), 64-8*t.size
	switch {
	case !t.float:
		return strconv.AppendInt(dst, int64(bits)>>unused, 10), nil
	case t.size == 4:
		return javafloat.Append(dst, float64(math.Float32frombits(uint32(bits>>unused))), 32), nil
	default:
		return javafloat.Append(dst, math.Float64frombits(bits), 64), nil
	}
}
