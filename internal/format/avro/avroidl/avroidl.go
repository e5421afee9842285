// Package avroidl reads Avro IDL (.avdl) and Avro protocols (.avpr), and gives
// their types as schemas that stand alone, as Apache Avro's idl2schemata does.
// It checks the grammar and the names; package avro checks the schemas.
package avroidl

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
)

// maxDepth bounds the nesting of types and values. A level of a schema takes up
// to four of JSON.
var maxDepth = 4 * schemas.Limits{}.WithDefaults().SchemaDepth

// Source is a file's text. One file always has the same Path.
type Source struct{ Path, Text string }

// Place is a byte of a file.
type Place struct {
	*Source
	Offset int
}

// Position returns the line and column.
func (p Place) Position() schemas.Position { return schemas.PositionAt(p.Text, p.Offset) }

// Error is a fault in the file that was read, or in one that it imports.
type Error struct {
	Path string
	schemas.Position
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.Path, e.Line, e.Column, e.Message)
}

// Syntax is a kind of file, named as in an import statement.
type Syntax string

// The kinds of file.
const (
	IDL          Syntax = "idl"
	JSONProtocol Syntax = "protocol"
	JSONSchema   Syntax = "schema"
)

// Importer returns the file that the one at the path from imports by that name.
type Importer func(from, name string) (Source, error)

// Document holds the types of a file and of all that it imports.
type Document struct {
	// Imports lists the paths of the files that were read besides the first.
	Imports []string

	top *Source
	// main is the type of a "schema" declaration, or nil.
	main *jsontree.Value
	// definitions holds each named type in JSON form. Named types inside it are
	// only their full names.
	definitions map[string]*jsontree.Value
	names       []string
	places      map[*jsontree.Value]Place
}

type reader struct {
	*Document
	importer Importer
	err      error
}

// Read reads a file and its imports. Its error is an *Error.
func Read(source Source, syntax Syntax, importer Importer) (*Document, error) {
	d := &Document{top: &source, definitions: map[string]*jsontree.Value{}, places: map[*jsontree.Value]Place{}}
	r := &reader{Document: d, importer: importer}
	r.read(d.top, syntax)
	if d.main != nil {
		r.resolve(d.main)
	}
	for _, name := range d.names {
		r.resolve(d.definitions[name])
	}
	if r.err != nil {
		return nil, r.err
	}
	return d, nil
}

// fail keeps the first fault.
func (r *reader) fail(at Place, format string, args ...any) {
	if r.err == nil {
		r.err = &Error{at.Path, at.Position(), fmt.Sprintf(format, args...)}
	}
}

// include reads an import, unless that file has been read already.
func (r *reader) include(syntax Syntax, name string, at Place) {
	if r.err != nil {
		return
	}
	source, err := r.importer(at.Path, name)
	if err != nil {
		r.fail(at, "cannot import %q: %v", name, err)
		return
	}
	if source.Path == r.top.Path || slices.Contains(r.Imports, source.Path) {
		return
	}
	r.Imports = append(r.Imports, source.Path)
	r.read(&source, syntax)
}

func (r *reader) read(source *Source, syntax Syntax) {
	if syntax == IDL {
		(&parser{reader: r, source: source}).file()
	} else {
		r.readJSON(source, syntax)
	}
}

func (r *reader) define(name string, v *jsontree.Value) {
	first := r.definitions[name]
	if first == nil {
		r.definitions[name], r.names = v, append(r.names, name)
	} else if r.err == nil && !sameSchema(first, v) {
		r.fail(r.places[v], "the type %q is already defined differently in %s", name, r.places[first].Path)
	}
}

// sameSchema compares two definitions, less their docs and the order of their members.
func sameSchema(a, b *jsontree.Value) bool {
	a, b = bare(a), bare(b)
	if a == nil || b == nil || a.Kind != b.Kind {
		return false
	}
	for _, m := range slices.Concat(a.Members, b.Members) {
		if m.Key != "doc" && (a.Get(m.Key) == nil || b.Get(m.Key) == nil) {
			return false
		}
	}
	differs := func(m jsontree.Member) bool { return m.Key != "doc" && !sameSchema(m.Value, b.Get(m.Key)) }
	return a.Text == b.Text && slices.EqualFunc(a.Items, b.Items, sameSchema) && !slices.ContainsFunc(a.Members, differs)
}

// bare turns {"type":"int"} into "int".
func bare(v *jsontree.Value) *jsontree.Value {
	if v != nil && len(v.Members) == 1 && slices.Contains(primitives, textAt(v, "type")) {
		return v.Get("type")
	}
	return v
}

// uses calls visit for each name of a named type inside v.
func uses(v *jsontree.Value, visit func(name *jsontree.Value)) {
	if v.Kind == jsontree.String && !slices.Contains(primitives, v.Text) {
		visit(v)
	}
	for _, part := range parts(v) {
		uses(part, visit)
	}
}

// resolve checks the names that a type uses. One that its namespace lacks may mean
// a type without a namespace.
func (r *reader) resolve(v *jsontree.Value) {
	uses(v, func(name *jsontree.Value) {
		if r.definitions[name.Text] != nil {
			return
		}
		_, short := splitName(name.Text)
		if r.definitions[short] == nil {
			r.fail(r.places[name], "the type %q is not defined here or in an import", name.Text)
		}
		name.Text = short
	})
}

// Declared lists the full names of the types in the file itself or, if it only
// imports, of all types.
func (d *Document) Declared() []string {
	own := slices.DeleteFunc(slices.Clone(d.names), func(name string) bool { return d.places[d.definitions[name]].Source != d.top })
	if len(own) == 0 {
		return d.names
	}
	return own
}

// Names lists the full names of all types, in the order of their declaration.
func (d *Document) Names() []string { return d.names }

// IsRecord reports whether the type of that full name is a record.
func (d *Document) IsRecord(name string) bool { return isRecord(d.definitions[name]) }

// Outermost returns those of the names that the others do not use, directly or
// not. Of types that use only each other, it returns the first.
func (d *Document) Outermost(names []string) []string {
	reached, outermost := map[string]bool{}, map[string]bool{}
	for _, start := range names {
		if reached[start] {
			continue
		}
		var visit func(*jsontree.Value)
		visit = func(name *jsontree.Value) {
			delete(outermost, name.Text)
			if !reached[name.Text] {
				reached[name.Text] = true
				uses(d.definitions[name.Text], visit)
			}
		}
		visit(str(start))
		outermost[start] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !outermost[name] })
}

// Main returns the type that a "schema" declaration gives, or nil.
func (d *Document) Main() *Schema {
	if d.main == nil {
		return nil
	}
	return d.print(d.main)
}

// Schema returns the type of a full name or, given several, their union. Each
// name must be one of Names.
func (d *Document) Schema(names ...string) *Schema {
	if len(names) == 1 {
		return d.print(str(names[0]))
	}
	all := union()
	for _, name := range names {
		all.Items = append(all.Items, str(name))
	}
	return d.print(all)
}
