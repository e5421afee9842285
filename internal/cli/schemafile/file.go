// Package schemafile reads schemas from files, and finds the files that they
// refer to.
package schemafile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/schemas"
)

// File is a schema's text on disk.
type File struct {
	Path string
	// Type is "" if the file could be Avro as well as JSON Schema.
	Type schemas.Type
	Text string
}

// Error is a fault at a place in a file.
type Error struct {
	Path string
	schemas.Position
	Message string
}

func (e *Error) Error() string { return Place(e.Path, e.Position) + ": " + e.Message }

// Place words a position as compilers do, so that editors can jump to it.
func Place(path string, at schemas.Position) string {
	switch {
	case at.Line == 0:
		return path
	case at.Column == 0:
		return fmt.Sprintf("%s:%d", path, at.Line)
	default:
		return fmt.Sprintf("%s:%d:%d", path, at.Line, at.Column)
	}
}

var extensions = map[schemas.Type]string{schemas.Avro: ".avsc", schemas.Protobuf: ".proto", schemas.JSON: ".json"}

// Extension returns the usual ending of a format's files.
func Extension(t schemas.Type) string { return extensions[t] }

func typeByExtension(path string) schemas.Type {
	for t, extension := range extensions {
		if strings.EqualFold(filepath.Ext(path), extension) {
			return t
		}
	}
	return ""
}

// Read reads a file of that type or, if the type is "", of the type that its
// extension or content shows.
func Read(path string, t schemas.Type) (*File, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	// It would be a valid Protobuf schema, with which anything is compatible.
	if strings.TrimSpace(text) == "" {
		return nil, &Error{Path: path, Message: "the file is empty"}
	}
	if t == "" {
		t = Detect(path, text)
	}
	return &File{Path: filepath.Clean(path), Type: t, Text: text}, nil
}

// Assume gives a file whose type is open the type t, that of a schema it will
// be compared with. If t is "" too, it says why the type cannot be told.
func (f *File) Assume(t schemas.Type) error {
	if f.Type = cmp.Or(f.Type, t); f.Type != "" {
		return nil
	}
	if _, err := parseJSON(f.Text); err != nil {
		return locate(err, f, nil)
	}
	return &Error{Path: f.Path, Message: "this could be Avro or JSON Schema; give its type"}
}

func parseJSON(text string) (*jsontree.Value, error) {
	// A level of a schema takes up to three of JSON.
	return jsontree.Parse(text, jsontree.Options{MaxDepth: 4 * schemas.Limits{}.WithDefaults().SchemaDepth, Comments: true})
}

// Detect tells a schema's type from its file name and text, or returns "".
func Detect(path, text string) schemas.Type {
	named := typeByExtension(path)
	if named != "" && named != schemas.JSON {
		return named
	}
	// Avro schemas are often kept in .json files too.
	if root, err := parseJSON(text); err == nil {
		return detectInJSON(root)
	}
	if start := strings.TrimSpace(text); named == "" && start != "" && !strings.ContainsAny(start[:1], `{["`) {
		return schemas.Protobuf
	}
	return ""
}

// Values of "type" that both formats know, and that only JSON Schema does.
var (
	sharedTypes = []string{"string", "boolean", "null"}
	jsonTypes   = []string{"object", "integer", "number"}
)

func detectInJSON(root *jsontree.Value) schemas.Type {
	if root.Kind == jsontree.String || root.Kind == jsontree.Array {
		return schemas.Avro
	}
	kind := root.Get("type")
	switch {
	case kind == nil || kind.Kind != jsontree.String || root.Get("$schema") != nil || slices.Contains(jsonTypes, kind.Text):
		return schemas.JSON
	case root.Get("properties") != nil && root.Get("fields") == nil:
		return schemas.JSON
	case kind.Text == "array" && root.Get("items") != nil && len(root.Members) == 2:
		return detectInJSON(root.Get("items"))
	case kind.Text != "array" && !slices.Contains(sharedTypes, kind.Text):
		return schemas.Avro
	case root.Get("items") != nil && detectInJSON(root.Get("items")) == schemas.Avro:
		return schemas.Avro
	case root.Get("logicalType") != nil || root.Get("avro.java.string") != nil || root.Get("connect.name") != nil:
		return schemas.Avro
	case kind.Text == "array" || len(root.Members) > 1:
		return schemas.JSON
	default:
		return ""
	}
}

// Readable indents a schema that is JSON, and ends any schema with a newline.
func Readable(text string) string {
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(text), "", "  ") == nil {
		text = indented.String()
	}
	return strings.TrimRight(text, " \r\n") + "\n"
}
