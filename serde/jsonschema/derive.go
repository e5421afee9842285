package jsonschema

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"time"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// SchemaOf returns the draft 7 schema of what encoding/json writes for T, titled
// with the type's name. A struct is a closed object, so that a later version can
// add optional properties. Its fields are required, except pointers and those
// tagged omitempty or omitzero. Pointers, slices and maps also allow null.
func SchemaOf[T any]() (string, error) {
	d := deriver{root: reflect.TypeFor[T](), names: map[reflect.Type]string{}, definitions: object()}
	for d.root.Kind() == reflect.Pointer && d.root.Name() == "" {
		d.root = d.root.Elem()
	}
	schema := object("$schema", "http://json-schema.org/draft-07/schema#")
	if d.root.PkgPath() != "" {
		put(schema, "title", text(nameOf(d.root)))
	}
	body, err := d.inline(d.root)
	if err != nil {
		return "", fmt.Errorf("deriving a JSON Schema from %s: %w", d.root, err)
	}
	schema.Members = append(schema.Members, body.Members...)
	if d.definitions.Members != nil {
		put(schema, "definitions", d.definitions)
	}
	return schema.String(), nil
}

// takesAnyJSON reports whether a type says nothing about the shape of its records.
func takesAnyJSON(t reflect.Type) bool {
	if t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t.Kind() == reflect.Interface || has[json.Marshaler](t) && t != reflect.TypeFor[time.Time]()
}

func text(s string) *jsontree.Value { return &jsontree.Value{Kind: jsontree.String, Text: s} }

func list(items ...*jsontree.Value) *jsontree.Value {
	return &jsontree.Value{Kind: jsontree.Array, Items: items}
}

// object takes keys and their texts in turn.
func object(pairs ...string) *jsontree.Value {
	v := &jsontree.Value{Kind: jsontree.Object}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		put(v, pairs[0], text(pairs[1]))
	}
	return v
}

func put(object *jsontree.Value, key string, value *jsontree.Value) *jsontree.Value {
	object.Members = append(object.Members, jsontree.Member{Key: key, Value: value})
	return object
}

// notInName matches package paths and punctuation in the name of a generic type.
var notInName = regexp.MustCompile(`[\w./-]+\.|[^\pL\pN_]`)

func nameOf(t reflect.Type) string { return notInName.ReplaceAllString(t.Name(), "") }

type deriver struct {
	root reflect.Type
	// names holds the key in definitions of each named type that has one.
	names       map[reflect.Type]string
	definitions *jsontree.Value
}

// schema refers to named types that hold others, which may be recursive.
func (d *deriver) schema(t reflect.Type) (*jsontree.Value, error) {
	if t.Name() == "" || leaf(t) != nil {
		return d.inline(t)
	}
	if t == d.root {
		return object("$ref", "#"), nil
	}
	if d.names[t] == "" {
		name := nameOf(t)
		for i := 2; d.definitions.Get(name) != nil; i++ {
			name = nameOf(t) + strconv.Itoa(i)
		}
		definition := object()
		d.names[t] = name
		put(d.definitions, name, definition)
		body, err := d.inline(t)
		if err != nil {
			return nil, err
		}
		*definition = *body
	}
	return object("$ref", "#/definitions/"+d.names[t]), nil
}

// leaf returns the schema of a type that holds no others, or nil.
func leaf(t reflect.Type) *jsontree.Value {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return object("type", "string", "format", "date-time")
	case t == reflect.TypeFor[json.Number]():
		return object("type", "number")
	case kind == reflect.Interface || has[json.Marshaler](t):
		return object()
	case kind == reflect.String || has[encoding.TextMarshaler](t):
		return object("type", "string")
	case isBytes(t):
		return nullable(object("type", "string", "contentEncoding", "base64"))
	case kind == reflect.Bool:
		return object("type", "boolean")
	case kind <= reflect.Int64:
		return object("type", "integer")
	case kind <= reflect.Uintptr:
		return put(object("type", "integer"), "minimum", &jsontree.Value{Kind: jsontree.Number, Text: "0"})
	case kind <= reflect.Float64:
		return object("type", "number")
	}
	return nil
}

func (d *deriver) inline(t reflect.Type) (*jsontree.Value, error) {
	if schema := leaf(t); schema != nil {
		return schema, nil
	}
	switch t.Kind() {
	case reflect.Struct:
		return d.structure(t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
	default:
		return nil, fmt.Errorf("%s cannot be written as JSON", t)
	}
	inner, err := d.schema(t.Elem())
	switch {
	case err != nil:
		return nil, err
	case t.Kind() == reflect.Array:
		return put(object("type", "array"), "items", inner), nil
	case t.Kind() == reflect.Slice:
		inner = put(object("type", "array"), "items", inner)
	case t.Kind() == reflect.Map:
		inner = put(object("type", "object"), "additionalProperties", inner)
	}
	return nullable(inner), nil
}

func nullable(schema *jsontree.Value) *jsontree.Value {
	if schema.Get("$ref") != nil {
		return put(object(), "anyOf", list(schema, object("type", "null")))
	}
	if types := schema.Get("type"); types != nil && types.Kind == jsontree.String {
		*types = *list(text(types.Text), text("null"))
	}
	return schema
}

func (d *deriver) structure(t reflect.Type) (*jsontree.Value, error) {
	properties, required := object(), list()
	for _, f := range fieldsOf(t) {
		var quoted reflect.Type
		if f.quoted && f.typ.Kind() == reflect.Pointer {
			quoted = reflect.TypeFor[*string]()
		} else if f.quoted && !has[json.Marshaler](f.typ) {
			quoted = reflect.TypeFor[string]()
		}
		schema, err := d.schema(cmp.Or(quoted, f.typ))
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.name, err)
		}
		put(properties, f.name, schema)
		if !f.optional {
			required.Items = append(required.Items, text(f.name))
		}
	}
	schema := put(object("type", "object"), "properties", properties)
	if required.Items != nil {
		put(schema, "required", required)
	}
	return put(schema, "additionalProperties", &jsontree.Value{Kind: jsontree.Bool, Text: "false"}), nil
}
