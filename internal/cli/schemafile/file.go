// Package schemafile reads schemas from files, and finds the files that they
// refer to.
package schemafile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/format/avro/avroidl"
	"github.com/kanon/kanon/schemas"
)

// File is a schema's text on disk.
type File struct {
	Path string
	// Type is "" if the file could be Avro as well as JSON Schema.
	Type schemas.Type
	// Text is what a registry gets. For Avro IDL and protocols it is the schema of
	// one type, whose full name is Member.
	Text   string
	Member string
	// Foreign is set if the file is of no format. Its Type is then "".
	Foreign bool

	// picked is set if the path that was read named the member.
	picked   bool
	document *avroidl.Document
	lines    []avroidl.Place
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
	if IsIDL(path) {
		return schemas.Avro
	}
	for t, extension := range extensions {
		if hasExtension(path, extension) {
			return t
		}
	}
	return ""
}

// Read reads a file of that type or, if the type is "", of the type that its
// extension or content shows.
func Read(path string, t schemas.Type) (*File, error) { return new(Library).Read(path, t) }

// Read is the function Read, with the library's folders for the imports of Avro IDL.
func (l *Library) Read(path string, t schemas.Type) (*File, error) {
	path, member := cutMember(path)
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	// It would be a valid Protobuf schema, with which anything is compatible.
	if strings.TrimSpace(text) == "" {
		return nil, &Error{Path: path, Message: "the file is empty"}
	}
	f := &File{Path: filepath.Clean(path), Type: t, Text: text}
	if t == "" {
		f.Type, f.Foreign = detect(path, text)
	}
	switch {
	case member == "" && !IsIDL(path) && !isProtocol(text) && (f.Type != schemas.Avro || !idlStart.MatchString(text)):
		return f, nil
	case f.Type != schemas.Avro:
		return nil, &Error{Path: path, Message: fmt.Sprintf("the file is Avro IDL or an Avro protocol, not of the type %s", f.Type)}
	}
	return l.readIDL(f, member)
}

// Assume gives a file whose type is open the type t, that of a schema it will
// be compared with. Its error says why the file is not one schema of a known type.
func (f *File) Assume(t schemas.Type) error {
	if f.Foreign {
		return &Error{Path: f.Path, Message: "this does not look like Avro, Protobuf or JSON Schema; if it is one of them, give its type"}
	}
	if f.Text == "" && f.document != nil {
		return f.noMainType()
	}
	f.Type = cmp.Or(f.Type, t)
	if f.Type != "" {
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

// Readable indents a schema that is JSON, and ends any schema with a newline.
func Readable(text string) string {
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(text), "", "  ") == nil {
		text = indented.String()
	}
	return strings.TrimRight(text, " \r\n") + "\n"
}
