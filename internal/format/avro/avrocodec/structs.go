package avrocodec

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// structField is a field of a Go struct, or of a struct embedded in it, with
// what its tag says: `avro:"name,option,default=value"`.
type structField struct {
	name string
	typ  reflect.Type
	// index leads to the field through the embedded structs.
	index []int
	// offset is the field's place in the outermost struct, unless it lies
	// behind an embedded pointer.
	offset        uintptr
	behindPointer bool
	// option is "branch", a logical type, or "".
	option      string
	defaultText string
	hasDefault  bool
}

// structFields lists the fields that Avro sees, in order. Of two with one name,
// the less deeply embedded hides the other.
func structFields(t reflect.Type) ([]structField, error) {
	all := appendFields(nil, structField{}, []reflect.Type{t})
	depths := map[string]int{}
	for _, field := range all {
		if depth, seen := depths[field.name]; !seen || len(field.index) < depth {
			depths[field.name] = len(field.index)
		}
	}
	fields := slices.DeleteFunc(all, func(f structField) bool { return len(f.index) > depths[f.name] })
	for _, field := range fields {
		if _, first := depths[field.name]; !first {
			return nil, wire.Errorf("Go type %v has two fields for the name %q", t, field.name)
		}
		delete(depths, field.name)
	}
	return fields, nil
}

// appendFields appends the fields of the last of a chain of embedded structs.
func appendFields(fields []structField, parent structField, chain []reflect.Type) []structField {
	for goField := range chain[len(chain)-1].Fields() {
		tag := goField.Tag.Get("avro")
		field := structField{
			typ:           goField.Type,
			index:         slices.Concat(parent.index, goField.Index),
			offset:        parent.offset + goField.Offset,
			behindPointer: parent.behindPointer,
		}
		tag, field.defaultText, field.hasDefault = strings.Cut(tag, ",default=")
		field.name, field.option, _ = strings.Cut(tag, ",")
		inner := indirect(goField.Type)
		switch {
		case field.name == "-":
		case goField.Anonymous && field.name == "" && inner.Kind() == reflect.Struct:
			// A pointer to an unexported type could not be set.
			if !slices.Contains(chain, inner) && (inner == goField.Type || goField.IsExported()) {
				field.behindPointer = field.behindPointer || inner != goField.Type
				fields = appendFields(fields, field, append(slices.Clip(chain), inner))
			}
		case goField.IsExported():
			if field.name == "" {
				field.name = goField.Name
			}
			fields = append(fields, field)
		}
	}
	return fields
}

func fieldsByName(fields []structField) map[string]*structField {
	byName := make(map[string]*structField, len(fields))
	for i := range fields {
		byName[fields[i].name] = &fields[i]
	}
	return byName
}

// lookUp finds what stands for a record's field, under its name or an alias.
func lookUp[V any](byName map[string]V, field *avro.Field) (value V, found bool) {
	value, found = byName[field.Name]
	for i := 0; !found && i < len(field.Aliases); i++ {
		value, found = byName[field.Aliases[i]]
	}
	return value, found
}

// defaultsToNull reports whether the tag makes a type that has a nil nullable.
func (f *structField) defaultsToNull() bool { return f.defaultText == "null" && canBeNil(f.typ) }

// defaultValue returns the value that the tag's default stands for.
func (f *structField) defaultValue() (reflect.Value, error) {
	value := reflect.New(f.typ)
	switch t := f.typ; {
	case f.defaultsToNull():
	case t.Kind() == reflect.String:
		value.Elem().SetString(f.defaultText)
	case t.Kind() != reflect.Bool && !isSigned(t) && !isUnsigned(t) && !isFloat(t), t == timeOfDayType:
		return value, wire.Errorf("a default in a tag is a string, a number, a boolean or null, and %q does not fit %v", f.defaultText, t)
	case json.Unmarshal([]byte(f.defaultText), value.Interface()) != nil:
		return value, wire.Errorf("the default %q is not a valid %v", f.defaultText, t)
	}
	return value.Elem(), nil
}

// unionFields returns the fields of a struct that stands for a union, or nil
// for any other type. Such a struct has a field tagged `avro:"name,branch"` for
// each branch but null, and sets one at most.
func unionFields(t reflect.Type) []structField {
	if t.Kind() != reflect.Struct {
		return nil
	}
	fields, _ := structFields(t) // A struct with clashing names is refused as a record.
	return slices.DeleteFunc(fields, func(f structField) bool {
		return f.option != "branch" || !canBeNil(f.typ) || f.behindPointer
	})
}

// IsRecord reports whether t is a struct that stands for a record, or points to one.
func IsRecord(t reflect.Type) bool {
	t = indirect(t)
	special := slices.ContainsFunc([]reflect.Type{timeType, ratType, durationType}, t.ConvertibleTo)
	return t.Kind() == reflect.Struct && !special && len(unionFields(t)) == 0 && !implements(t, converterType)
}

// RecordName returns the full name of the record that a struct stands for: what
// its AvroName method says, or else the name of the Go type.
func RecordName(t reflect.Type) string {
	t = indirect(t)
	if named, ok := ownMethods[interface{ AvroName() string }](t); ok {
		return named.AvroName()
	}
	return t.Name()
}

// ownMethods returns a new *t as an I, unless t lacks the methods or may owe
// them to an embedded field, which knows nothing of t's other fields.
func ownMethods[I any](t reflect.Type) (methods I, ok bool) {
	want := reflect.TypeFor[I]()
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Anonymous && (field.Type.Implements(want) || implements(field.Type, want)) {
				return methods, false
			}
		}
	}
	methods, ok = reflect.New(t).Interface().(I)
	return methods, ok
}
