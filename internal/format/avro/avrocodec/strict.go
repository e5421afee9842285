package avrocodec

import (
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

var uuidText = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// CheckingStrings makes encode refuse a string that is not UTF-8, and a uuid that is
// none. Go's strings can hold either, and readers in other languages fail on them.
func CheckingStrings[T any](schema *avro.Schema, encode binding.Encode[T]) binding.Encode[T] {
	if schema.Root().Kind == avro.Bytes {
		return encode
	}
	return func(dst []byte, value *T) ([]byte, error) {
		data, err := encode(dst, value)
		if err != nil {
			return dst, err
		}
		r := wire.NewReader(data[len(dst):], schema.Limits())
		return data, checkStrings(&r, schema.Root())
	}
}

func checkStrings(r *wire.Reader, n *avro.Node) error {
	switch n.Kind {
	case avro.Null:
	case avro.Boolean, avro.Int, avro.Long, avro.Enum:
		r.Long()
	case avro.Float:
		r.Float()
	case avro.Double:
		r.Double()
	case avro.Fixed:
		r.Fixed(n.Size)
	case avro.Bytes:
		r.View()
	case avro.String:
		return checkString(r.View(), n.Logical)
	case avro.Union:
		if i := r.Index(len(n.Branches)); i >= 0 {
			return checkStrings(r, n.Branches[i])
		}
	default:
		if r.Enter() {
			defer r.Leave()
			return checkMembers(r, n)
		}
	}
	return r.Err()
}

// checkMembers checks the fields of a record, or the items of an array or map.
func checkMembers(r *wire.Reader, n *avro.Node) error {
	if n.Kind == avro.Record {
		for _, field := range n.Fields {
			if err := checkStrings(r, field.Type); err != nil {
				return wire.InField(err, field.Name)
			}
		}
		return r.Err()
	}
	index := 0
	for count := r.Block(0, 0); count > 0; count = r.Block(0, 0) {
		for end := index + count; index < end; index++ {
			var key []byte
			if n.Kind == avro.Map {
				key = r.View()
			}
			if !utf8.Valid(key) {
				return wire.Errorf("the key %.64q is not UTF-8", key)
			}
			err := checkStrings(r, n.Elem)
			if err != nil && n.Kind == avro.Map {
				return wire.InKey(err, string(key))
			} else if err != nil {
				return wire.InItem(err, index)
			}
		}
	}
	return r.Err()
}

func checkString(text []byte, logical string) error {
	switch {
	case !utf8.Valid(text):
		return wire.Errorf("the string %.64q is not UTF-8", text)
	case logical == "uuid" && !uuidText.Match(text):
		return wire.Errorf("%.64q is not a UUID", text)
	default:
		return nil
	}
}

// unwritten returns the error for the first name in sorted order that a record
// has no field for, under its name or an alias, or else nil.
func unwritten[V any](record *avro.Node, values map[string]V) error {
	var first *string
	for name := range values {
		known := record.FieldIndex(name) >= 0 ||
			slices.ContainsFunc(record.Fields, func(f *avro.Field) bool { return slices.Contains(f.Aliases, name) })
		if !known && (first == nil || name < *first) {
			first = &name
		}
	}
	if first == nil {
		return nil
	}
	return wire.Errorf("%s has no field %.64q, so that value would not be written", record.Name, *first)
}
