package jsonschema

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// decoders plans the decoding of each type once. They follow encoding/json, but
// count memory, name the field that fails, and take 1.0 for an integer as JSON
// Schema does.
type decoders map[reflect.Type]*decoder

func (all decoders) of(t reflect.Type) decoder {
	if planned := all[t]; planned != nil {
		if *planned != nil {
			return *planned
		}
		return func(r *reader, start int, into reflect.Value) int { return (*planned)(r, start, into) }
	}
	planned := new(decoder)
	all[t] = planned
	*planned = all.plan(t)
	return *planned
}

func (all decoders) plan(t reflect.Type) decoder {
	switch kind := t.Kind(); {
	case has[json.Unmarshaler](t):
		return decodeUnmarshaler
	case has[encoding.TextUnmarshaler](t) || t == reflect.TypeFor[json.Number]():
		return decodeByLibrary
	case kind == reflect.Bool:
		return decodeBool
	case kind <= reflect.Float64:
		return decodeNumber
	case kind == reflect.String:
		return decodeString
	case kind == reflect.Interface && t.NumMethod() == 0:
		return decodeInterface
	case kind == reflect.Pointer:
		return pointerDecoder(t, all.of(t.Elem()))
	case kind == reflect.Struct:
		return all.structDecoder(t)
	case kind == reflect.Slice || kind == reflect.Array:
		return listDecoder(t, all.of(t.Elem()))
	case kind == reflect.Map:
		return mapDecoder(t, all.of(t.Elem()))
	}
	return decodeByLibrary
}

// delegate hands one value's text to other code.
func (r *reader) delegate(start int, decode func(text []byte) error) int {
	end := r.skip(start)
	if !r.reserve(end - start) {
		return bad
	}
	if err := decode(r.data[start:end:end]); err != nil {
		return r.fail("%.300s", err)
	}
	return end
}

func decodeUnmarshaler(r *reader, start int, into reflect.Value) int {
	return r.delegate(start, into.Addr().Interface().(json.Unmarshaler).UnmarshalJSON)
}

func decodeByLibrary(r *reader, start int, into reflect.Value) int {
	return r.delegate(start, func(text []byte) error { return json.Unmarshal(text, into.Addr().Interface()) })
}

// decodeQuoted reads a field with the option "string".
func decodeQuoted(r *reader, start int, into reflect.Value) int {
	if r.data[start] != '"' {
		return r.mismatch(start, into.Type())
	}
	content, end := r.text(start)
	if end == bad {
		return bad
	}
	if json.Unmarshal([]byte(content), into.Addr().Interface()) != nil {
		return r.mismatch(start, into.Type())
	}
	return end
}

func decodeBool(r *reader, start int, into reflect.Value) int {
	if c := r.data[start]; c != 't' && c != 'f' {
		return r.mismatch(start, into.Type())
	}
	into.SetBool(r.data[start] == 't')
	return r.skip(start)
}

func decodeString(r *reader, start int, into reflect.Value) int {
	if r.data[start] != '"' {
		return r.mismatch(start, into.Type())
	}
	content, end := r.text(start)
	into.SetString(content)
	return end
}

func decodeNumber(r *reader, start int, into reflect.Value) int {
	end, wholeEnd, _ := jsonscan.Number(r.data, start)
	if end == bad {
		return r.mismatch(start, into.Type())
	}
	digits := r.data[start:end]
	if wholeEnd != end && !into.CanFloat() {
		digits = []byte(jsonmodel.Rat(string(digits)).RatString())
	}
	var err error
	switch bits := into.Type().Bits(); {
	case into.CanInt():
		var n int64
		n, err = strconv.ParseInt(string(digits), 10, bits)
		into.SetInt(n)
	case into.CanUint():
		var n uint64
		n, err = strconv.ParseUint(string(digits), 10, bits)
		into.SetUint(n)
	default:
		var n float64
		n, err = strconv.ParseFloat(string(digits), bits)
		into.SetFloat(n)
	}
	if err != nil {
		return r.mismatch(start, into.Type())
	}
	return end
}

func decodeInterface(r *reader, start int, into reflect.Value) int {
	value, end := r.generic(start)
	if value != nil {
		into.Set(reflect.ValueOf(value))
	}
	return end
}

func pointerDecoder(t reflect.Type, decode decoder) decoder {
	return func(r *reader, start int, into reflect.Value) int {
		if r.data[start] == 'n' {
			return start + len("null")
		}
		if !r.allocate(into, t.Elem()) {
			return bad
		}
		return decode(r, start, into.Elem())
	}
}

func (r *reader) allocate(pointer reflect.Value, t reflect.Type) bool {
	if !pointer.CanSet() {
		r.fail("cannot set an embedded pointer to the unexported type %s", t)
		return false
	}
	if !r.reserve(int(t.Size())) {
		return false
	}
	pointer.Set(reflect.New(t))
	return true
}

// listDecoder reads a slice or an array.
func listDecoder(t reflect.Type, decode decoder) decoder {
	isSlice, size := t.Kind() == reflect.Slice, int(t.Elem().Size())
	return func(r *reader, start int, into reflect.Value) int {
		if r.data[start] == '"' && isSlice && t.Elem().Kind() == reflect.Uint8 {
			return decodeByLibrary(r, start, into)
		}
		if r.data[start] != '[' {
			return r.mismatch(start, t)
		}
		i, more := jsonscan.First(r.data, start, ']')
		if !more && isSlice {
			into.Set(reflect.MakeSlice(t, 0, 0))
		}
		for count := 0; more; count++ {
			if isSlice && count == into.Cap() {
				extra := max(count, min(8, 512/(size+1)), 1)
				if !r.reserve(extra * size) {
					return bad
				}
				into.Grow(extra)
			}
			if isSlice {
				into.SetLen(count + 1)
			} else if count == t.Len() {
				return r.fail("there are more items than the Go type %s holds", t)
			}
			end := decode(r, i, into.Index(count))
			if end == bad {
				return r.within(count)
			}
			i, more = jsonscan.Next(r.data, end, ']')
		}
		return i
	}
}

func mapDecoder(t reflect.Type, decode decoder) decoder {
	size, decodeKey := int(t.Key().Size()+t.Elem().Size())+entryBytes, decodeQuoted
	if has[encoding.TextUnmarshaler](t.Key()) {
		decodeKey = decodeByLibrary
	} else if t.Key().Kind() == reflect.String {
		decodeKey = decodeString
	}
	return func(r *reader, start int, into reflect.Value) int {
		if r.data[start] != '{' {
			return r.mismatch(start, t)
		}
		i, more := jsonscan.First(r.data, start, '}')
		if !r.reserve(4 * size) {
			return bad
		}
		into.Set(reflect.MakeMap(t))
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		for more {
			name, end := jsonscan.Key(r.data, i)
			if !r.reserve(size) || decodeKey(r, i, key) == bad {
				return r.within(string(name))
			}
			end = decode(r, end, value)
			if end == bad {
				return r.within(string(name))
			}
			into.SetMapIndex(key, value)
			key.SetZero()
			value.SetZero()
			i, more = jsonscan.Next(r.data, end, '}')
		}
		return i
	}
}

// structPlan holds a decoder for each field of a struct.
type structPlan struct {
	typ      reflect.Type
	fields   []field
	decoders []decoder
	places   map[string]int
}

func (all decoders) structDecoder(t reflect.Type) decoder {
	p := &structPlan{typ: t, fields: fieldsOf(t), places: map[string]int{}}
	for i, f := range p.fields {
		decode := all.of(f.typ)
		if f.quoted && !has[json.Unmarshaler](f.typ) && !has[encoding.TextUnmarshaler](f.typ) {
			decode = decodeQuoted
		}
		p.decoders, p.places[f.name] = append(p.decoders, decode), i
	}
	return p.decode
}

// place returns the index of the field for a key, or -1. A name from a tag must
// match in case too, or "ID" could replace the "id" that was validated.
func (p *structPlan) place(key []byte, expected int) int {
	if expected < len(p.fields) && p.fields[expected].name == string(key) {
		return expected
	}
	if place, ok := p.places[string(key)]; ok {
		return place
	}
	for place := range p.fields {
		if !p.fields[place].tagged && strings.EqualFold(p.fields[place].name, string(key)) {
			return place
		}
	}
	return -1
}

func (p *structPlan) decode(r *reader, start int, into reflect.Value) int {
	if r.data[start] != '{' {
		return r.mismatch(start, p.typ)
	}
	i, more := jsonscan.First(r.data, start, '}')
	for expected, unseen := 0, 0; more; {
		key, end := jsonscan.Key(r.data, i)
		place := p.place(key, expected)
		switch {
		case place >= 0:
			end = p.decodeField(r, end, into, place, place < unseen)
			expected, unseen = place+1, max(unseen, place+1)
		case r.allowUnknown:
			end = r.skip(end)
		default:
			end = r.fail("the Go type %s has no such field; the option AllowUnknownProperties drops it", p.typ)
		}
		if end == bad {
			return r.within(string(key))
		}
		i, more = jsonscan.Next(r.data, end, '}')
	}
	return i
}

// decodeField clears a field that may be set already: only the last of repeated keys was validated.
func (p *structPlan) decodeField(r *reader, start int, into reflect.Value, place int, maybeSet bool) int {
	for _, index := range p.fields[place].index {
		if into.Kind() == reflect.Pointer {
			if into.IsNil() && !r.allocate(into, into.Type().Elem()) {
				return bad
			}
			into = into.Elem()
		}
		into = into.Field(index)
	}
	if maybeSet && into.CanSet() {
		into.SetZero()
	}
	return p.decoders[place](r, start, into)
}
