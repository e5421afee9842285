package jsonschema

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// field is a struct field that encoding/json reads and writes.
type field struct {
	name  string
	index []int
	typ   reflect.Type
	// tagged is set if a tag gave the name, and quoted under the option "string".
	tagged, quoted bool
	// optional is set if the field can be left out.
	optional bool
}

// fieldsOf lists a struct's fields in order. Of those with one name, the least
// deeply embedded wins, then the tagged one; after a tie none does.
func fieldsOf(t reflect.Type) []field {
	candidates := collectFields(t, field{}, []reflect.Type{t})
	rank := func(f field) int {
		if f.tagged {
			return 2 * len(f.index)
		}
		return 2*len(f.index) + 1
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(f field) bool {
		return slices.ContainsFunc(candidates, func(other field) bool {
			return other.name == f.name && rank(other) <= rank(f) && !slices.Equal(other.index, f.index)
		})
	})
}

func collectFields(t reflect.Type, outer field, enclosing []reflect.Type) (fields []field) {
	for member := range t.Fields() {
		tag, inner := member.Tag.Get("json"), member.Type
		if inner.Kind() == reflect.Pointer && inner.Name() == "" {
			inner = inner.Elem()
		}
		embedsStruct := member.Anonymous && inner.Kind() == reflect.Struct
		if tag == "-" || !member.IsExported() && !embedsStruct {
			continue
		}
		options := strings.Split(tag, ",")
		name, options := options[0], options[1:]
		if strings.ContainsFunc(name, isIllegalInName) {
			name = ""
		}
		f := field{
			name: cmp.Or(name, member.Name), index: slices.Concat(outer.index, member.Index), typ: member.Type, tagged: name != "",
			quoted:   slices.Contains(options, "string") && (inner.Kind() <= reflect.Float64 || inner.Kind() == reflect.String),
			optional: outer.optional || inner != member.Type || slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero"),
		}
		if !embedsStruct || f.tagged {
			fields = append(fields, f)
		} else if !slices.Contains(enclosing, inner) {
			fields = append(fields, collectFields(inner, f, append(enclosing, inner))...)
		}
	}
	return fields
}

func isIllegalInName(c rune) bool {
	return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", c)
}

// has reports whether a value of type t has the methods of I.
func has[I any](t reflect.Type) bool { return reflect.PointerTo(t).Implements(reflect.TypeFor[I]()) }

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !has[json.Marshaler](t.Elem()) && !has[encoding.TextMarshaler](t.Elem())
}
