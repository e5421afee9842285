package avroidl

import (
	"errors"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
)

var (
	primitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}
	namedKinds = []string{"record", "error", "enum", "fixed"}
	// elementKeys gives the member that holds the type inside an array or a map.
	elementKeys = map[string]string{"array": "items", "map": "values"}
)

func str(text string) *jsontree.Value { return &jsontree.Value{Kind: jsontree.String, Text: text} }

func union(branches ...*jsontree.Value) *jsontree.Value {
	return &jsontree.Value{Kind: jsontree.Array, Items: branches}
}

func set(object *jsontree.Value, key string, v *jsontree.Value) {
	if i := slices.IndexFunc(object.Members, func(m jsontree.Member) bool { return m.Key == key }); i >= 0 {
		object.Members[i].Value = v
		return
	}
	object.Members = append(object.Members, jsontree.Member{Key: key, Value: v})
}

func remove(object *jsontree.Value, key string) {
	object.Members = slices.DeleteFunc(object.Members, func(m jsontree.Member) bool { return m.Key == key })
}

// textAt returns a member that is a string, or else "".
func textAt(object *jsontree.Value, key string) string {
	if v := object.Get(key); v != nil && v.Kind == jsontree.String {
		return v.Text
	}
	return ""
}

func splitName(full string) (namespace, name string) {
	dot := strings.LastIndexByte(full, '.')
	return full[:max(dot, 0)], full[dot+1:]
}

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") || slices.Contains(primitives, name) {
		return name
	}
	return namespace + "." + name
}

// parts returns the types that stand directly inside a type.
func parts(v *jsontree.Value) []*jsontree.Value {
	if key, ok := elementKeys[textAt(v, "type")]; ok && v.Get(key) != nil {
		return []*jsontree.Value{v.Get(key)}
	}
	var types []*jsontree.Value
	for _, field := range fieldsOf(v) {
		if kind := field.Get("type"); kind != nil {
			types = append(types, kind)
		}
	}
	return append(types, v.Items...)
}

func fieldsOf(v *jsontree.Value) []*jsontree.Value {
	if fields := v.Get("fields"); fields != nil && isRecord(v) {
		return fields.Items
	}
	return nil
}

func isRecord(v *jsontree.Value) bool { return slices.Contains(namedKinds[:2], textAt(v, "type")) }

// readJSON reads the types of a schema or of a protocol.
func (r *reader) readJSON(source *Source, syntax Syntax) {
	root, err := jsontree.Parse(source.Text, jsontree.Options{MaxDepth: maxDepth, Comments: true})
	if fault, ok := errors.AsType[*schemas.SyntaxError](err); ok {
		r.err = &Error{source.Path, fault.Position, fault.Message}
		return
	}
	if syntax == JSONSchema {
		r.hoist(source, root, "")
		return
	}
	if textAt(root, "protocol") == "" {
		r.fail(Place{source, 0}, `an Avro protocol is a JSON object with its name in "protocol"`)
	}
	namespace, _ := splitName(qualify(textAt(root, "protocol"), textAt(root, "namespace")))
	if types := root.Get("types"); types != nil {
		r.hoist(source, types, namespace)
	}
}

// hoist enters the definitions in a type into the table, and leaves their full
// names in their place. Anything malformed stays for Avro's parser to report.
func (r *reader) hoist(source *Source, v *jsontree.Value, namespace string) {
	at := Place{source, v.Start}
	r.places[v] = at
	kind, name := textAt(v, "type"), textAt(v, "name")
	named := slices.Contains(namedKinds, kind)
	switch {
	case v.Kind == jsontree.String:
		v.Text = qualify(v.Text, namespace)
	case named && name != "":
		if v.Get("namespace") != nil {
			namespace = textAt(v, "namespace")
		}
		name = qualify(name, namespace)
		namespace, _ = splitName(name)
	case !named && kind != "" && elementKeys[kind] == "" && !slices.Contains(primitives, kind):
		*v = *str(qualify(kind, namespace))
	}
	for _, field := range fieldsOf(v) {
		r.places[field] = Place{source, field.Start}
	}
	for _, part := range parts(v) {
		r.hoist(source, part, namespace)
	}
	if named && name != "" {
		definition := *v
		remove(&definition, "namespace")
		set(&definition, "name", str(name))
		r.places[&definition] = at
		r.define(name, &definition)
		*v = *str(name)
	}
}
