package schemafile

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas"
)

// Find returns the file that from means by name, or nil if there is none.
func (l *Library) Find(from *File, name string) (*File, error) {
	if found := l.findPath(from.Path, name); found != "" && !IsIDL(found) {
		return l.Read(found, from.Type)
	}
	defined, paths := otherSpellings(from, name)
	for _, each := range append([]string{name}, defined...) {
		if found, err := l.findDefinition(from, each); found != nil || err != nil {
			return found, err
		}
	}
	for _, each := range paths {
		if found := l.findPath(from.Path, each); found != "" {
			return l.Read(found, from.Type)
		}
	}
	// A named file needs no --include for the folder that an import starts from.
	named := slices.DeleteFunc(slices.Clone(l.Named), func(f *File) bool {
		return f.Type != from.Type || f.Path == from.Path || !strings.HasSuffix(filepath.ToSlash(f.Path), "/"+name)
	})
	return only(from, name, named)
}

// otherSpellings returns what else a reference name may stand for: names that a file
// could define, and paths.
func otherSpellings(from *File, name string) (defined, paths []string) {
	if from.Type == schemas.Avro {
		// A name that its namespace lacks may mean a type without a namespace.
		return []string{name[strings.LastIndexByte(name, '.')+1:]}, nil
	}
	if from.Type == schemas.Protobuf {
		return nil, []string{name + ".proto"}
	}
	uri, err := url.Parse(name)
	if err != nil {
		return nil, nil
	}
	id := address("", from.Names())
	defined = []string{resolveName(id, name)}
	file := uri.Opaque + uri.Path
	base, err := url.Parse(id)
	switch {
	case err == nil && base.Host != "" && (uri.Host == base.Host || uri.Host == "" && uri.Scheme == "" && path.IsAbs(file)):
		// The files are taken to lie as their addresses do.
		relative, _ := filepath.Rel(path.Dir("/"+base.Path), file) // Without one, no file is found.
		paths = []string{relative}
	case slices.Contains([]string{"", "file", "classpath", "resource"}, uri.Scheme):
		paths = []string{file, strings.TrimLeft(uri.Host+file, "/")}
	}
	for _, each := range paths {
		paths = append(paths, each+".json", each+".schema.json")
	}
	return defined, paths
}

// findDefinition looks for the file that defines a name. A file of its own for the
// name beats one that defines it along the way, and a named file beats its like.
func (l *Library) findDefinition(from *File, name string) (*File, error) {
	places := []shelfKey{{dir: filepath.Dir(from.Path), format: from.Type}}
	for _, dir := range l.Include {
		places = append(places, shelfKey{dir: dir, deep: true, format: from.Type})
	}
	for _, nested := range []bool{false, true} {
		if named := l.namedWith(from, definition{name, nested}); len(named) > 0 {
			return only(from, name, named)
		}
		for _, place := range places {
			shelf, err := l.shelf(place)
			if err != nil {
				return nil, err
			}
			found := shelf[definition{name, nested}]
			if named := l.namedWith(from, definition{name, true}); len(found) > 1 && len(named) > 0 {
				found = named
			}
			if len(found) > 0 {
				return only(from, name, found)
			}
		}
	}
	return nil, nil
}

// namedWith returns the named files with a definition, or just those beside from if
// there are any.
func (l *Library) namedWith(from *File, d definition) []*File {
	if l.named == nil {
		l.named = shelf{}
		for _, f := range l.Named {
			l.named.add(f)
		}
	}
	named := slices.DeleteFunc(slices.Clone(l.named[d]), func(f *File) bool { return f.Type != from.Type })
	apart := func(f *File) bool { return filepath.Dir(f.Path) != filepath.Dir(from.Path) }
	if beside := slices.DeleteFunc(slices.Clone(named), apart); len(beside) > 0 {
		return beside
	}
	return named
}

// only returns the first of the files, or nil, unless they differ.
func only(from *File, name string, files []*File) (*File, error) {
	if len(files) == 0 {
		return nil, nil
	}
	if i := slices.IndexFunc(files, func(f *File) bool { return f.Text != files[0].Text }); i >= 0 {
		return nil, &Error{Path: from.Path, Message: fmt.Sprintf(
			"%q is defined in both %s and %s; keep or name only one of them", name, files[0].Path, files[i].Path)}
	}
	return files[0], nil
}

// findPath returns the file that a path means in the file from, or "".
func (l *Library) findPath(from, name string) string {
	if filepath.Ext(name) == "" {
		return ""
	}
	dirs := []string{filepath.Dir(from)}
	if absolute, err := filepath.Abs(dirs[0]); err == nil && filepath.IsLocal(name) {
		for range strings.Count(absolute, string(filepath.Separator)) {
			dirs = append(dirs, filepath.Join(dirs[len(dirs)-1], ".."))
		}
	}
	dirs = slices.Insert(dirs, 1, l.Include...)
	if filepath.IsAbs(name) {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && l.allows(path) && path != from {
			return path
		}
	}
	return ""
}

func (l *Library) allows(path string) bool {
	holds := func(dir string) bool { return Within(dir, path) != "" }
	return l.Root == "" || holds(l.Root) || slices.ContainsFunc(l.Include, holds)
}

// Within returns a path as seen from a folder, with slashes, or "" if it lies outside.
func Within(dir, path string) string {
	// Without a working folder, Rel fails below.
	dir, _ = filepath.Abs(dir)
	path, _ = filepath.Abs(path)
	relative, err := filepath.Rel(dir, path)
	if err != nil || !filepath.IsLocal(relative) {
		return ""
	}
	return filepath.ToSlash(relative)
}

// shelf lists the files of one place by the names that they define.
type shelf map[definition][]*File

type definition struct {
	name string
	// nested is set if the file is known to be about another name.
	nested bool
}

func (s shelf) add(f *File) {
	for _, d := range f.definitions() {
		s[d] = append(s[d], f)
	}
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
		// A neighbour that cannot be read defines nothing. Nor does IDL, which often
		// lies beside the schemas that were made from it.
		if f, err := l.Read(path, ""); err == nil && f.Type == key.format && f.document == nil {
			files.add(f)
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
