package schemafile

import (
	"errors"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// Library finds the file behind a reference name. It takes the name for a path
// from the referring file's folder, from each included folder, then from the
// folders above the file. Failing that it looks for a file that defines the name:
// among the named files, beside the referring file and then anywhere in the
// included folders. The zero value is ready for use; it is not safe for concurrent use.
type Library struct {
	Include []string
	// Named holds the files that the user chose, on a command line or in a manifest.
	// It must not change after the first search.
	Named []*File
	// Root, if set, is a folder outside which only the included folders are read.
	Root string
	// Fallback, if set, supplies the references that no file does, or nil.
	Fallback func(name string) (*schemas.Reference, error)

	shelves map[shelfKey]shelf
	named   shelf
	// sources holds the resolved files by their text and path, as IDL has several texts.
	sources map[[2]string]*schemas.Source
	byName  map[string]*File
}

// Names returns what the file defines and needs. A text too broken to tell has
// no names; parsing it gives the fault.
func (f *File) Names() schemas.Names { return namesOf(f.Type, f.Text) }

func namesOf(t schemas.Type, text string) schemas.Names {
	format, err := formats.For(t)
	if err != nil {
		return schemas.Names{}
	}
	names, _ := format.Names(text)
	return names
}

// RecordName returns the name that subject strategies take from the file, or "".
// It needs none of the file's references.
func (f *File) RecordName() (string, error) {
	schema, err := formats.Parse(f.Type, schemas.Source{Text: f.Text}, schemas.ParseOptions{Lenient: true})
	if err == nil {
		return schema.Name(), nil
	}
	// Only Avro cannot be parsed without its references.
	names := f.Names()
	if len(names.Needed) == 0 {
		return "", f.Locate(err)
	}
	if root, _ := parseJSON(f.Text); root.Get("name") == nil || len(names.Defined) == 0 {
		return "", nil
	}
	return names.Defined[len(names.Defined)-1], nil // The outermost definition ends last.
}

// Parse parses a file with its references. One that is used and cannot be found
// is an error even in a lenient parse. A fault in a text is an *Error.
func (l *Library) Parse(f *File, options schemas.ParseOptions) (schemas.Schema, error) {
	if l.sources == nil {
		l.sources, l.byName = make(map[[2]string]*schemas.Source), make(map[string]*File)
	}
	source, err := l.resolve(f, nil)
	if err != nil {
		return nil, err
	}
	schema, err := formats.Parse(f.Type, *source, options)
	if err != nil {
		return nil, locate(err, f, l.byName)
	}
	return schema, nil
}

// Locate places an error from parsing the file.
func (f *File) Locate(err error) error { return locate(err, f, nil) }

func locate(err error, f *File, references map[string]*File) error {
	if fault, ok := errors.AsType[*schemas.SyntaxError](err); ok {
		holder := f
		if fault.Reference != "" {
			holder = references[fault.Reference]
		}
		if holder != nil {
			path, position := holder.Origin(fault.Position)
			return &Error{Path: path, Position: position, Message: fault.Message}
		}
	}
	return &Error{Path: f.Path, Message: err.Error()}
}

// CycleError reports files that refer to each other, from the first of them on.
func CycleError(trail []string, again string) error {
	cycle := append(slices.Clone(trail[slices.Index(trail, again):]), again)
	return &Error{Path: again, Message: "references form a cycle, which a registry cannot hold: " + strings.Join(cycle, " -> ")}
}

func (l *Library) resolve(f *File, trail []string) (*schemas.Source, error) {
	if source, ok := l.sources[[2]string{f.Path, f.Text}]; ok {
		return source, nil
	}
	if slices.Contains(trail, f.Path) {
		return nil, CycleError(trail, f.Path)
	}
	source, needed := &schemas.Source{Text: f.Text}, f.Names().Needed
	for _, name := range needed {
		reference, err := l.reference(f, name, append(trail, f.Path))
		if err != nil {
			return nil, err
		}
		if reference != nil {
			source.References = append(source.References, *reference)
		}
	}
	// Only a strict parse tells a missing reference that matters from one that
	// does not, such as an import of options.
	if len(source.References) < len(needed) {
		if _, err := formats.Parse(f.Type, *source, schemas.ParseOptions{}); err != nil {
			return nil, locate(err, f, l.byName)
		}
	}
	l.sources[[2]string{f.Path, f.Text}] = source
	return source, nil
}

func (l *Library) reference(from *File, name string, trail []string) (*schemas.Reference, error) {
	target, err := l.Find(from, name)
	if err != nil {
		return nil, err
	}
	if target != nil {
		l.byName[name] = target
		source, err := l.resolve(target, trail)
		return &schemas.Reference{Name: name, Source: source}, err
	}
	if l.Fallback != nil {
		return l.Fallback(name)
	}
	return nil, nil
}
