package hamba

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	hamba "github.com/hamba/avro/v2"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

// parse gives hamba a schema, with a cache of its own so that no other schema's
// names leak in. hamba refuses some valid defaults and aliases. It needs no
// alias, since Kanon resolves, and defaults only to encode.
func parse(schema *avro.Schema, defaults bool) (_ hamba.Schema, err error) {
	defer contain(&err)
	text, err := schema.Render("resolved")
	if err != nil {
		return nil, err
	}
	tree, err := jsontree.Parse(text, jsontree.Options{MaxDepth: len(text)})
	if err != nil {
		return nil, err
	}
	strip(tree, func(m jsontree.Member) bool { return m.Key == "aliases" || m.Key == "default" && !defaults })
	parsed, err := hamba.ParseWithCache(tree.String(), "", &hamba.SchemaCache{})
	if err != nil && defaults {
		return parse(schema, false)
	}
	if err != nil {
		return nil, fmt.Errorf("hamba/avro cannot use the schema: %w", err)
	}
	return parsed, nil
}

// strip removes members from the types and fields of a schema.
func strip(v *jsontree.Value, unwanted func(jsontree.Member) bool) {
	v.Members = slices.DeleteFunc(v.Members, unwanted)
	for _, item := range v.Items {
		strip(item, unwanted)
	}
	for _, key := range []string{"type", "fields", "items", "values"} {
		if inner := v.Get(key); inner != nil {
			strip(inner, unwanted)
		}
	}
}

// sourceOf prints a schema with its docs and defaults, which String leaves out.
func sourceOf(schema hamba.Schema) (schemas.Source, error) {
	text, err := json.Marshal(schema)
	if err != nil {
		return schemas.Source{}, err
	}
	tree, err := jsontree.Parse(string(text), jsontree.Options{MaxDepth: len(text)})
	if err != nil {
		return schemas.Source{}, err
	}
	mendDefaults(schema, tree)
	return schemas.Source{Text: tree.String()}, nil
}

// mendDefaults respells the defaults in v, the printed form of schema, in which
// bytes are base64 and fixed values are arrays of numbers.
func mendDefaults(schema hamba.Schema, v *jsontree.Value) {
	switch schema := schema.(type) {
	case *hamba.ArraySchema:
		mendDefaults(schema.Items(), v.Get("items"))
	case *hamba.MapSchema:
		mendDefaults(schema.Values(), v.Get("values"))
	case *hamba.UnionSchema:
		for i, branch := range schema.Types() {
			mendDefaults(branch, v.Items[i])
		}
	case *hamba.RecordSchema:
		for i, field := range schema.Fields() {
			printed := v.Get("fields").Items[i]
			mendDefaults(field.Type(), printed.Get("type"))
			if field.HasDefault() {
				mendValue(reflect.ValueOf(field.Default()), printed.Get("default"))
			}
		}
	}
}

func mendValue(value reflect.Value, v *jsontree.Value) {
	switch value.Kind() {
	case reflect.Interface:
		mendValue(value.Elem(), v)
	case reflect.Map:
		for _, member := range v.Members {
			mendValue(value.MapIndex(reflect.ValueOf(member.Key)), member.Value)
		}
	case reflect.Slice, reflect.Array:
		if value.Type().Elem().Kind() != reflect.Uint8 {
			for i, item := range v.Items {
				mendValue(value.Index(i), item)
			}
			return
		}
		text := make([]rune, value.Len())
		for i := range text {
			text[i] = rune(value.Index(i).Uint())
		}
		*v = jsontree.Value{Kind: jsontree.String, Text: string(text)}
	}
}
