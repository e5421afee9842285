package schemafile

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/format/avro/avroidl"
	"github.com/kanon/kanon/schemas"
)

// IsIDL reports whether a path names Avro IDL, an Avro protocol, or one type of an
// Avro file, as shop.avdl#Order does. Such a file's text cannot be registered as it is.
func IsIDL(path string) bool {
	_, member := cutMember(path)
	return member != "" || hasExtension(path, ".avdl") || hasExtension(path, ".avpr")
}

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

var memberPath = regexp.MustCompile(`^(.*\.(?i:avdl|avpr|avsc))#([^/\\#]+)$`)

func cutMember(path string) (file, member string) {
	if match := memberPath.FindStringSubmatch(path); match != nil {
		return match[1], match[2]
	}
	return path, ""
}

// readIDL replaces the text of IDL or a protocol by the schema of one of its types.
// If the member is "" and the file has no main type, the file is left without a text.
func (l *Library) readIDL(f *File, member string) (*File, error) {
	var err error
	syntax := avroidl.IDL
	if hasExtension(f.Path, ".avpr") || isProtocol(f.Text) {
		syntax = avroidl.JSONProtocol
	} else if hasExtension(f.Path, ".avsc") && !idlStart.MatchString(f.Text) {
		syntax = avroidl.JSONSchema
	}
	f.document, err = avroidl.Read(avroidl.Source{Path: f.Path, Text: f.Text}, syntax, l.importIDL)
	if fault, ok := errors.AsType[*avroidl.Error](err); ok {
		return nil, &Error{fault.Path, fault.Position, fault.Message}
	}
	if member != "" {
		f.picked = true
		return f.pick(member)
	}
	if main := f.document.Main(); main != nil {
		return f.with("", main), nil
	}
	if names := f.mainTypes(); len(names) == 1 {
		return f.member(names[0]), nil
	}
	f.Text = ""
	return f, nil
}

func (l *Library) importIDL(from, name string) (avroidl.Source, error) {
	path := l.findPath(from, name)
	if path == "" {
		return avroidl.Source{}, errors.New("no such file is within reach; give the folder that holds it with --include")
	}
	text, err := textfile.Read(path)
	return avroidl.Source{Path: path, Text: text}, err
}

func (f *File) with(member string, schema *avroidl.Schema) *File {
	return &File{Path: f.Path, Type: schemas.Avro, Text: schema.Text, Member: member, picked: f.picked, document: f.document, lines: schema.Lines}
}

func (f *File) member(name string) *File { return f.with(name, f.document.Schema(name)) }

// pick returns the type of a full name, or of a short one that only one type has.
func (f *File) pick(name string) (*File, error) {
	all := f.document.Names()
	if slices.Contains(all, name) {
		return f.member(name), nil
	}
	matches := slices.DeleteFunc(slices.Clone(all), func(full string) bool { return !strings.HasSuffix(full, "."+name) })
	if len(matches) != 1 {
		return nil, &Error{Path: f.Path, Message: fmt.Sprintf("%q does not name one of its types, which are %s", name, strings.Join(all, ", "))}
	}
	return f.member(matches[0]), nil
}

// mainTypes lists the file's records that no other of its types uses or, if it has
// no such record, its other unused types.
func (f *File) mainTypes() []string {
	names := f.document.Outermost(f.document.Declared())
	if slices.ContainsFunc(names, f.document.IsRecord) {
		return slices.DeleteFunc(names, func(name string) bool { return !f.document.IsRecord(name) })
	}
	return names
}

func (f *File) noMainType() error {
	names := f.mainTypes()
	if len(names) == 0 {
		return &Error{Path: f.Path, Message: "the file declares no type"}
	}
	return &Error{Path: f.Path, Message: fmt.Sprintf("the file has several main types (%s); name one, as in %s#%s",
		strings.Join(names, ", "), filepath.Base(f.Path), names[0])}
}

// Imports lists the paths of the files that IDL imports, directly or not.
func (f *File) Imports() []string {
	if f.document == nil {
		return nil
	}
	return f.document.Imports
}

// Records returns each record that IDL or a protocol declares as a file of its own.
// Any other file is returned as it is.
func (f *File) Records() []*File {
	if f.document == nil {
		return []*File{f}
	}
	var records []*File
	for _, name := range f.document.Declared() {
		if f.document.IsRecord(name) {
			records = append(records, f.member(name))
		}
	}
	return records
}

// Whole returns schemas that together hold every type of IDL or a protocol, with
// those that it imports. Any other file, or a type picked by name, is returned as it is.
func (f *File) Whole() []*File {
	if f.document == nil || f.picked {
		return []*File{f}
	}
	var parts []*File
	for _, name := range f.document.Outermost(f.document.Names()) {
		parts = append(parts, f.member(name))
	}
	return parts
}

// Align prepares the versions of a file for comparison if one has several main
// types. Each becomes the union of those main types that all versions have. Align
// returns the names of the other main types, which are then not compared.
func Align(versions []*File) (left []string) {
	if !slices.ContainsFunc(versions, func(f *File) bool { return f.Text == "" }) {
		return nil
	}
	var shared []string
	for _, f := range versions {
		names := []string{f.Member}
		if f.Text == "" {
			names = f.mainTypes()
		} else if f.Member == "" {
			name, _ := f.RecordName() // A fault shows when the file is parsed.
			names = []string{name}
		}
		for _, name := range names {
			switch {
			case name == "" || slices.Contains(shared, name) || slices.Contains(left, name):
			case slices.ContainsFunc(versions, func(other *File) bool { return !other.defines(name) }):
				left = append(left, name)
			default:
				shared = append(shared, name)
			}
		}
	}
	if len(shared) == 0 {
		return nil
	}
	for i, f := range versions {
		if f.document != nil {
			versions[i] = f.with("", f.document.Schema(shared...))
		}
	}
	return left
}

// defines reports whether the file can give the schema of a full name.
func (f *File) defines(name string) bool {
	if f.document != nil {
		return slices.Contains(f.document.Names(), name)
	}
	own, _ := f.RecordName() // A fault shows when the file is parsed.
	return own == name
}

// Origin returns where a position in Text was written. For IDL and protocols that
// is the declaration of the field or type, which may be in an imported file.
func (f *File) Origin(at schemas.Position) (string, schemas.Position) {
	if at.Line < 1 || at.Line > len(f.lines) {
		return f.Path, at
	}
	place := f.lines[at.Line-1]
	return place.Path, place.Position()
}
