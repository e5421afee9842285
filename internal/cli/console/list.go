package console

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/properties"
)

var errBadList = errors.New("the bytes are not a list")

// readListType returns Kafka's ListDeserializer for the items that its properties name.
func readListType(p *properties.Set, property string) plainType {
	side, _, _ := strings.Cut(property, ".")
	setting := property + ".default.list." + side + ".serde."
	p.Lookup(setting + "type") // Java's choice of list class changes no text.
	var names []string
	for _, name := range slices.Sorted(maps.Keys(plainTypes)) {
		names = append(names, "Serdes$"+name)
	}
	name := strings.TrimPrefix(readClass(p, names, "Serde", setting+"inner"), "Serdes$")
	if name == "" {
		p.Failf("ListDeserializer needs the property %sinner, such as Serdes$StringSerde", setting)
	}
	item := &plainClass{plainTypes[name], name}
	return plainType{print: func(dst, data []byte) ([]byte, error) { return appendList(dst, data, item) }}
}

// appendList prints a list as Java does. Its first byte is 1 if each item has its
// size before it, where -1 is null. It is 0 if the items have a fixed size; the
// indexes of the null ones then come first. The count of items follows either.
func appendList(dst, data []byte, item *plainClass) ([]byte, error) {
	if len(data) == 0 || data[0] > 1 {
		return dst, errBadList
	}
	sized, rest, short := data[0] == 1, data[1:], false
	next := func() int {
		short = short || len(rest) < 4
		if short {
			return 0
		}
		number := int32(binary.BigEndian.Uint32(rest))
		rest = rest[4:]
		return int(number)
	}
	nulls, fixedSize := map[int]bool{}, item.size
	if item.name == "UUID" {
		fixedSize = len("00000000-0000-0000-0000-000000000000")
	}
	if !sized {
		for count := next(); count > 0 && !short; count-- {
			nulls[next()] = true
		}
	}
	count := next()
	if short || count < 0 || count > len(data) {
		return dst, errBadList
	}
	dst = append(dst, '[')
	for i := range count {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		size := fixedSize
		if sized {
			size = next()
		}
		if nulls[i] || size == -1 {
			dst = append(dst, "null"...)
			continue
		}
		if short || size < 0 || size > len(rest) {
			return dst, errBadList
		}
		var err error
		if dst, err = item.deserialize(dst, rest[:size]); err != nil {
			return dst, err
		}
		rest = rest[size:]
	}
	return append(dst, ']'), nil
}
