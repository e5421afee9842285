package protofile

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/kanon/kanon/internal/base/schemalimit"
	"github.com/kanon/kanon/schemas"
)

// Set is a file with everything that its names can refer to: the files that
// its references reach, imported or not, and the built-in ones. It is safe for
// concurrent use.
type Set struct {
	Root *File
	// Runtime builds the descriptors on its first call.
	Runtime func() (*Runtime, error)
	Limits  schemas.Limits

	symbols
	byPath  map[string]*File
	origins map[*File]Origin
}

// Origin says how a referenced file was reached.
type Origin struct {
	Path, Subject string
	Version       int
	// Direct marks a reference of the root file itself.
	Direct bool
}

// Type is a message or an enum. The zero value stands for an unknown name.
type Type struct {
	Message *Message
	Enum    *Enum
}

// FullName is "" for an unknown name.
func (t Type) FullName() string {
	switch {
	case t.Message != nil:
		return t.Message.FullName
	case t.Enum != nil:
		return t.Enum.FullName
	}
	return ""
}

func (t Type) file() *File {
	switch {
	case t.Message != nil:
		return t.Message.File
	case t.Enum != nil:
		return t.Enum.File
	}
	return nil
}

// symbols maps full names to declarations; a later one replaces an earlier.
type symbols struct {
	types      map[string]Type
	extensions map[string]*Field
}

func newSymbols() symbols { return symbols{map[string]Type{}, map[string]*Field{}} }

func (s symbols) declare(scope *Scope, prefix string) {
	for _, e := range scope.extends {
		for _, f := range e.fields {
			s.extensions[join(prefix, f.Name)] = f
		}
	}
	for _, e := range scope.Enums {
		s.types[e.FullName] = Type{Enum: e}
	}
	for _, m := range scope.Messages {
		s.declareMessage(m)
	}
}

func (s symbols) declareMessage(m *Message) {
	s.types[m.FullName] = Type{Message: m}
	for _, body := range m.groupBodies() {
		s.declareMessage(body)
	}
	s.declare(&m.Scope, m.FullName)
}

// Load parses a source and, once each, the sources that it reaches.
func Load(source schemas.Source, options schemas.ParseOptions) (*Set, error) {
	limits := schemalimit.New(options)
	s := &Set{Limits: limits.Limits, symbols: newSymbols()}
	s.Runtime = sync.OnceValues(s.buildRuntime)
	var err error
	if s.Root, err = parseBounded(source.Text, limits); err != nil {
		return nil, err
	}
	if err := s.loadReferences(source.References, limits); err != nil {
		return nil, err
	}
	s.declare(&s.Root.Scope, s.Root.Package)
	return s, nil
}

// parseBounded is Parse, but also refuses a file whose names would take too long to resolve.
func parseBounded(text string, limits *schemalimit.Budget) (*File, error) {
	file, err := Parse(text, limits)
	if err != nil {
		return nil, err
	}
	spent := 0
	return file, file.uses(func(u use) error {
		// Looking a name up tries it in every enclosing scope.
		spent += (len(u.scope) + len(u.name)) * (strings.Count(u.scope, ".") + 1)
		if spent > expansionLimit {
			return file.errorAt(u.start, tooExpansive)
		}
		return nil
	})
}

// loadReferences goes breadth first, so that the nearest reference with a path
// is the one that counts.
func (s *Set) loadReferences(direct []schemas.Reference, limits *schemalimit.Budget) error {
	if len(direct) == 0 {
		return nil
	}
	s.byPath, s.origins = map[string]*File{}, map[*File]Origin{}
	parsed := map[*schemas.Source]*File{}
	var files []*File
	queue := direct[:len(direct):len(direct)]
	for i := 0; i < len(queue); i++ {
		ref := queue[i]
		if s.byPath[ref.Name] != nil {
			continue
		}
		if ref.Source == nil {
			return fmt.Errorf("the reference %q has no schema", ref.Name)
		}
		if parsed[ref.Source] == nil {
			if len(files) == s.Limits.References {
				return limits.TooManyReferences()
			}
			file, err := parseBounded(ref.Source.Text, limits)
			if fault, ok := errors.AsType[*schemas.SyntaxError](err); ok {
				fault.Reference = ref.Name
				return fault
			}
			parsed[ref.Source], files = file, append(files, file)
			s.origins[file] = Origin{Path: ref.Name, Subject: ref.Subject, Version: ref.Version, Direct: i < len(direct)}
			queue = append(queue, ref.Source.References...)
		}
		s.byPath[ref.Name] = parsed[ref.Source]
	}
	for i := len(files) - 1; i >= 0; i-- {
		s.declare(&files[i].Scope, files[i].Package)
	}
	return nil
}

// Origin returns how a file was reached, and false for the root or a built-in.
func (s *Set) Origin(file *File) (Origin, bool) {
	origin, ok := s.origins[file]
	return origin, ok
}

// imported returns the file behind an import path, or nil.
func (s *Set) imported(path string) *File {
	if file := s.byPath[path]; file != nil || !IsBuiltIn(path) {
		return file
	}
	return builtIns().byPath[path]
}

// Effective returns the file whose messages the schema stands for. That is the
// root, unless the root does nothing but import one other file publicly.
func (s *Set) Effective() *File {
	root := s.Root
	if len(root.PublicImports) != 1 || len(root.Imports)+len(root.Messages)+len(root.Enums)+len(root.services)+len(root.extends) > 0 {
		return root
	}
	if file := s.imported(root.PublicImports[0]); file != nil && len(file.Messages)+len(file.Enums) > 0 {
		return file
	}
	return root
}

// Lookup finds a type by its full name.
func (s *Set) Lookup(fullName string) Type {
	if t, ok := s.types[fullName]; ok || !mayBeBuiltIn(fullName) {
		return t
	}
	if t := builtIns().types[fullName]; s.byPath[builtIns().paths[t.file()]] == nil {
		return t
	}
	return Type{}
}

// Resolve finds the type that a name means inside scope, which is a full name.
// Unlike protoc it goes on outwards when only the name's first part matches.
func (s *Set) Resolve(scope, name string) (found Type) {
	if !IsScalar(name) {
		search(scope, name, func(fullName string) bool {
			found = s.Lookup(fullName)
			return found != Type{}
		})
	}
	return found
}

// resolveExtension does for an extension what Resolve does for a type.
func (s *Set) resolveExtension(scope, name string) (fullName string, found *Field) {
	fullName = search(scope, name, func(fullName string) bool {
		found = s.extensions[fullName]
		if found == nil && mayBeBuiltIn(fullName) {
			found = builtIns().extensions[fullName]
		}
		return found != nil
	})
	return fullName, found
}

// search returns the innermost reading of a name that exists, or "".
func search(scope, name string, exists func(fullName string) bool) string {
	if absolute, ok := strings.CutPrefix(name, "."); ok {
		scope, name = "", absolute
	}
	for {
		if fullName := join(scope, name); exists(fullName) {
			return fullName
		}
		if scope == "" {
			return ""
		}
		scope = scope[:max(strings.LastIndexByte(scope, '.'), 0)]
	}
}

// CheckNames refuses the root file if a name that the registry resolves is unknown.
func (s *Set) CheckNames() error {
	spent := 0
	return s.Root.uses(func(u use) error {
		fullName := s.Resolve(u.scope, u.name).FullName()
		spent += len(fullName)
		if spent > expansionLimit {
			return s.Root.errorAt(u.start, tooExpansive)
		}
		if fullName != "" || u.optional {
			return nil
		}
		return s.Root.errorAt(u.start, "the type %.200s is not defined%s", u.name, s.missingImportHint())
	})
}

func (s *Set) missingImportHint() string {
	for _, path := range s.Root.AllImports() {
		if s.imported(path) == nil {
			return fmt.Sprintf(", and no reference supplies the import %q", path)
		}
	}
	return ""
}

// AllImports lists the plain imports and then the public ones.
func (f *File) AllImports() []string {
	return append(f.Imports[:len(f.Imports):len(f.Imports)], f.PublicImports...)
}

// Position returns the place of an offset, if the text is the author's own.
func (f *File) Position(offset int) schemas.Position {
	if f.Printed {
		return schemas.Position{}
	}
	return schemas.PositionAt(f.Text, offset)
}

func (f *File) errorAt(offset int, format string, args ...any) *schemas.SyntaxError {
	return &schemas.SyntaxError{Position: f.Position(offset), Message: fmt.Sprintf(format, args...)}
}

// use is a place where a file names something that is not a scalar.
type use struct {
	scope, name string
	start       int
	// optional marks what need not resolve: a map's value, or a custom option.
	optional bool
}

// uses calls visit for each use until it fails.
func (f *File) uses(visit func(use) error) error {
	w := useWalker{visit: visit}
	w.scope(f.Package, &f.Scope, 0)
	for _, s := range f.services {
		w.options(f.Package, s.options, s.start)
		for _, m := range s.methods {
			w.add(use{f.Package, m.in.name, m.start, false})
			w.add(use{f.Package, m.out.name, m.start, false})
			w.options(f.Package, m.options, m.start)
		}
	}
	return w.err
}

type useWalker struct {
	visit func(use) error
	err   error
}

func (w *useWalker) add(u use) {
	if w.err == nil {
		w.err = w.visit(u)
	}
}

func (w *useWalker) scope(name string, scope *Scope, start int) {
	w.options(name, scope.options, start)
	for _, m := range scope.Messages {
		w.message(m)
	}
	for _, e := range scope.Enums {
		w.options(e.FullName, e.options, e.Start)
		for _, v := range e.Values {
			w.options(e.FullName, v.options, v.Start)
		}
	}
	for _, e := range scope.extends {
		for _, f := range e.fields {
			w.add(use{name, e.target, e.start, false})
			w.fields(name, []*Field{f})
		}
	}
}

func (w *useWalker) message(m *Message) {
	w.fields(m.FullName, m.FieldsAndGroups())
	for _, oneof := range m.Oneofs {
		w.options(m.FullName, oneof.options, oneof.Start)
	}
	w.scope(m.FullName, &m.Scope, m.Start)
}

func (w *useWalker) fields(scope string, fields []*Field) {
	for _, f := range fields {
		if f.group != nil {
			w.message(f.group)
		} else if !IsScalar(f.Type) {
			w.add(use{scope, f.Type, f.Start, f.Key != ""})
		}
		w.options(scope, f.options, f.Start)
	}
}

func (w *useWalker) options(scope string, options []option, start int) {
	for _, o := range options {
		if o.custom || strings.HasPrefix(o.name, "[") {
			w.add(use{scope, o.name, start, true})
		}
		for _, v := range o.value.asList() {
			w.options(scope, v.entries, start)
		}
	}
}
