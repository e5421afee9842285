package console

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/javafloat"
	"github.com/kanon/kanon/internal/base/properties"
)

// plainType is one of Kafka's own serializers and deserializers, which use no schema.
type plainType struct {
	// size is the length of every value in bytes, or 0 if that varies.
	size int
	// parse returns the bytes of a text, or nil for a null key or value.
	parse func(text string) ([]byte, error)
	// print appends the text of bytes that have the right size.
	print func(dst, data []byte) ([]byte, error)
}

var verbatim = plainType{
	parse: func(text string) ([]byte, error) { return append([]byte{}, text...), nil },
	print: func(dst, data []byte) ([]byte, error) { return append(dst, data...), nil },
}

// plainTypes holds the types by the names of their classes, without "Serializer" or
// "Deserializer".
var plainTypes = map[string]plainType{
	"String": verbatim, "ByteArray": verbatim, "ByteBuffer": verbatim, "UUID": verbatim, "KafkaJson": verbatim,
	"Bytes": {parse: verbatim.parse, print: appendBytesAsKafka},
	"Short": integerType(2), "Integer": integerType(4), "Long": integerType(8),
	"Float": floatType(4), "Double": floatType(8),
	"Boolean": {size: 1, parse: parseBoolean, print: appendBoolean},
	"Void": {
		parse: func(string) ([]byte, error) { return nil, nil },
		print: func(dst, _ []byte) ([]byte, error) { return dst, errors.New("it takes only null") },
	},
}

// plainClass is a plainType with the name that errors give it.
type plainClass struct {
	plainType
	name string
}

// asText is the class of keys, values and headers under Kafka's own formatter and reader.
var asText = &plainClass{verbatim, "String"}

// readPlainClass returns the class that a property names, or nil if it names none or
// one that uses the registry. The suffix is "Serializer" or "Deserializer".
func readPlainClass(p *properties.Set, property, suffix string) *plainClass {
	names := append(slices.Sorted(maps.Keys(plainTypes)), "KafkaAvro", "KafkaProtobuf", "KafkaJsonSchema")
	if suffix == "Deserializer" {
		names = append(names, "List")
	}
	name := readClass(p, names, suffix, property)
	if name == "List" {
		return &plainClass{readListType(p, property), name}
	}
	if t, ok := plainTypes[name]; ok {
		return &plainClass{t, name}
	}
	return nil
}

// readClass returns which of the names, followed by the suffix, a property gives.
func readClass(p *properties.Set, names []string, suffix string, property ...string) string {
	classes := make([]string, len(names))
	for i, name := range names {
		classes[i] = name + suffix
	}
	return strings.TrimSuffix(p.Class(classes, property...), suffix)
}

func (c *plainClass) serialize(text string) ([]byte, error) {
	data, err := c.parse(text)
	if err != nil {
		return nil, fmt.Errorf("%q is no valid %s", text, c.name)
	}
	return data, nil
}

func (c *plainClass) deserialize(dst, data []byte) ([]byte, error) {
	if c.size > 0 && len(data) != c.size {
		return dst, fmt.Errorf("%sDeserializer needs %d bytes and got %d bytes", c.name, c.size, len(data))
	}
	text, err := c.print(dst, data)
	if err != nil {
		return dst, fmt.Errorf("%sDeserializer cannot read it: %w", c.name, err)
	}
	return text, nil
}

func integerType(size int) plainType {
	unused := 64 - 8*size
	return plainType{
		size: size,
		parse: func(text string) ([]byte, error) {
			number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 8*size)
			return binary.BigEndian.AppendUint64(nil, uint64(number))[8-size:], err
		},
		print: func(dst, data []byte) ([]byte, error) {
			var padded [8]byte
			copy(padded[:], data)
			return strconv.AppendInt(dst, int64(binary.BigEndian.Uint64(padded[:]))>>unused, 10), nil
		},
	}
}

func floatType(size int) plainType {
	return plainType{
		size: size,
		parse: func(text string) ([]byte, error) {
			number, err := strconv.ParseFloat(strings.TrimSpace(text), 8*size)
			if size == 4 {
				return binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(number))), err
			}
			return binary.BigEndian.AppendUint64(nil, math.Float64bits(number)), err
		},
		print: func(dst, data []byte) ([]byte, error) {
			if size == 4 {
				return javafloat.Append(dst, float64(math.Float32frombits(binary.BigEndian.Uint32(data))), 32), nil
			}
			return javafloat.Append(dst, math.Float64frombits(binary.BigEndian.Uint64(data)), 64), nil
		},
	}
}

func parseBoolean(text string) ([]byte, error) {
	value, err := strconv.ParseBool(strings.TrimSpace(text))
	if value {
		return []byte{1}, nil
	}
	return []byte{0}, err
}

func appendBoolean(dst, data []byte) ([]byte, error) {
	if data[0] > 1 {
		return dst, fmt.Errorf("the byte %d is neither 0 nor 1", data[0])
	}
	return strconv.AppendBool(dst, data[0] == 1), nil
}

// appendBytesAsKafka prints as Kafka's class Bytes does: printable ASCII as it is,
// and a backslash or any other byte as \xNN.
func appendBytesAsKafka(dst, data []byte) ([]byte, error) {
	for _, b := range data {
		if b < ' ' || b > '~' || b == '\\' {
			dst = fmt.Appendf(dst, `\x%02X`, b)
		} else {
			dst = append(dst, b)
		}
	}
	return dst, nil
}
