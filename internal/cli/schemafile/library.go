package schemafile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// Library finds the file behind a reference name. It takes the name for a path
// from the referring file's folder, from each included folder, then from the
// folders above the file. Failing that it looks for a file that defines the name,
// beside the referring file and then anywhere in the included folders. The zero
// value is ready for use; it is not safe for concurrent use.
type Library struct {
	Include []string
	// Root, if set, is a folder outside which no file is looked for.
	Root string
	// Fallback, if set, supplies the references that no file does, or nil.
	Fallback func(name string) (*schemas.Reference, error)

	shelves map[shelfKey]shelf
	sources map[string]*schemas.Source
	byName  map[string]*File
}

// Names returns what the file defines and needs. A text too broken to tell has
// no names; parsing it gives the fault.
func (f *File) Names() schemas.Names {
	format, err := formats.For(f.Type)
	if err != nil {
		return schemas.Names{}
	}
	names, _ := format.Names(f.Text)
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
		l.sources, l.byName = make(map[string]*schemas.Source), make(map[string]*File)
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
			return &Error{Path: holder.Path, Position: fault.Position, Message: fault.Message}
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
	if source, ok := l.sources[f.Path]; ok {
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
	l.sources[f.Path] = source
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

// Find returns the file that from means by name, or nil if there is none.
func (l *Library) Find(from *File, name string) (*File, error) {
	if path := l.findPath(from, name); path != "" {
		return Read(path, from.Type)
	}
	places := []shelfKey{{dir: filepath.Dir(from.Path), format: from.Type}}
	for _, dir := range l.Include {
		places = append(places, shelfKey{dir: dir, deep: true, format: from.Type})
	}
	// A file of its own for the name beats one that defines it along the way.
	for _, nested := range []bool{false, true} {
		for _, place := range places {
			shelf, err := l.shelf(place)
			if err != nil {
				return nil, err
			}
			if found := shelf[definition{name, nested}]; len(found) == 1 {
				return found[0], nil
			} else if len(found) > 1 {
				return nil, &Error{Path: from.Path, Message: fmt.Sprintf(
					"%q is defined in both %s and %s; keep only one of them in that folder", name, found[0].Path, found[1].Path)}
			}
		}
	}
	return nil, nil
}

func (l *Library) findPath(from *File, name string) string {
	if filepath.IsAbs(name) || filepath.Ext(name) == "" {
		return ""
	}
	dirs := []string{filepath.Dir(from.Path)}
	if absolute, err := filepath.Abs(dirs[0]); err == nil && filepath.IsLocal(name) {
		for range strings.Count(absolute, string(filepath.Separator)) {
			dirs = append(dirs, filepath.Join(dirs[len(dirs)-1], ".."))
		}
	}
	for _, dir := range slices.Insert(dirs, 1, l.Include...) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && l.allows(path) && path != from.Path {
			return path
		}
	}
	return ""
}

func (l *Library) allows(path string) bool {
	if l.Root == "" {
		return true
	}
	relative, err := filepath.Rel(l.Root, path)
	return err == nil && filepath.IsLocal(relative)
}

// shelf lists the files of one place by the names that they define.
type shelf map[definition][]*File

type definition struct {
	name string
	// nested is set if the file is known to be about another name.
	nested bool
}

func (f *File) definitions() []definition {
	names, main := f.Names().Defined, ""
	if len(names) > 1 {
		main, _ = f.RecordName() // A broken file is about no name in particular.
	}
	definitions := make([]definition, len(names))
	for i, name := range names {
		definitions[i] = definition{name, name != main && slices.Contains(names, main)}
	}
	return definitions
}

type shelfKey struct {
	dir    string
	deep   bool
	format schemas.Type
}

func (l *Library) shelf(key shelfKey) (shelf, error) {
	if known, ok := l.shelves[key]; ok {
		return known, nil
	}
	paths, err := List(key.dir, key.deep)
	if err != nil {
		return nil, err
	}
	files := make(shelf)
	for _, path := range paths {
		// A neighbour that cannot be read defines nothing.
		if f, err := Read(path, ""); err == nil && f.Type == key.format {
			for _, d := range f.definitions() {
				files[d] = append(files[d], f)
			}
		}
	}
	if l.shelves == nil {
		l.shelves = make(map[shelfKey]shelf)
	}
	l.shelves[key] = files
	return files, nil
}

// List returns the schema files in dir and, if deep, below it. It leaves out
// hidden files and folders.
func List(dir string, deep bool) ([]string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("there is no folder %s", dir)
	}
	var paths []string
	// The separator makes the walk enter a dir that is a symbolic link.
	top := filepath.Clean(dir) + string(filepath.Separator)
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == top {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || !deep) {
			return fs.SkipDir
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !hidden && typeByExtension(path) != "" {
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}
