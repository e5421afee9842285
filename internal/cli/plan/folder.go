package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/schemas"
)

// folder knows which subject each of its schema files belongs to.
type folder struct {
	dir      string
	manifest *manifest
	part     Part
	include  []string
	library  *schemafile.Library
	// paths lists every schema file that is not ignored.
	paths []string
	units map[string]*unit
	// aliases holds the subject that each alias stands for.
	aliases map[string]string
	// subjects lists, for a path, the subjects that have it.
	subjects map[string][]string
}

// unit is a subject and its file.
type unit struct {
	subject string
	// file has only a path if it lies outside the part and could not be read.
	file     *schemafile.File
	settings settings
	terms    terms
	links    []link
}

// openFolder reads a folder. If its manifest names no context, it is in urlContext, that
// of the registry's URL, or else in the default one.
func openFolder(dir, urlContext string, options Options) (*folder, error) {
	f := &folder{
		dir: filepath.Clean(dir), include: options.Include,
		units: map[string]*unit{}, aliases: map[string]string{}, subjects: map[string][]string{},
	}
	f.library = f.newLibrary()
	var err error
	if f.paths, err = schemafile.List(f.dir, true); err != nil {
		return nil, err
	}
	if f.manifest, err = readManifest(f.dir); err != nil {
		return nil, err
	}
	f.manifest.Context = cmp.Or(f.manifest.Context, urlContext)
	if f.part, err = options.Part.in(f.dir, f.manifest); err != nil {
		return nil, err
	}
	f.paths = slices.DeleteFunc(f.paths, f.ignores)
	for _, name := range slices.Sorted(maps.Keys(f.manifest.Subjects)) {
		if err := f.addListed(f.manifest.qualify(name), f.manifest.Subjects[name]); err != nil {
			return nil, err
		}
	}
	// IDL comes last, so that a schema which was made from it keeps its subject.
	isPlain := func(path string) bool { return !schemafile.IsIDL(path) }
	plain, idl := slices.DeleteFunc(slices.Clone(f.paths), schemafile.IsIDL), slices.DeleteFunc(slices.Clone(f.paths), isPlain)
	for _, path := range slices.Concat(plain, idl) {
		if len(f.subjects[path]) > 0 {
			continue
		}
		if err := f.addByNaming(path); err != nil {
			return nil, err
		}
	}
	if len(f.units)+len(f.aliases)+len(f.manifest.Readers) == 0 {
		return nil, fmt.Errorf("no file in %s has a subject; name files such as orders-value.avsc, or list them in %s", f.dir, ManifestName)
	}
	if !f.part.isWhole() {
		f.addSharedOfOthers()
	}
	if len(f.ownSubjects())+len(f.ownAliases())+len(f.ownReaders()) == 0 {
		return nil, fmt.Errorf("no subject of %s is in the part %v", f.dir, f.part)
	}
	return f, nil
}

func (f *folder) newLibrary() *schemafile.Library {
	return &schemafile.Library{Root: f.dir, Include: append([]string{f.dir}, f.include...)}
}

// path returns where a file that the manifest names is.
func (f *folder) path(name string) string { return filepath.Join(f.dir, filepath.FromSlash(name)) }

func (f *folder) manifestPath() string { return f.path(ManifestName) }

// ignores reports whether a file gets no subject unless the manifest lists one for it.
func (f *folder) ignores(path string) bool {
	return slices.ContainsFunc(f.manifest.Ignore, func(name string) bool { return isWithin(f.path(name), path) }) ||
		slices.ContainsFunc(f.manifest.Readers, func(r readerEntry) bool { return f.path(r.File) == path })
}

// readListed reads a file that a line of the manifest names for some owner.
func (f *folder) readListed(name string, t schemas.Type, line int, owner string) (*schemafile.File, error) {
	file, err := f.library.Read(f.path(name), t)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		fault := faultAt(line, "%s: cannot read %s: %v", owner, name, failure.Err)
		fault.Path = f.manifestPath()
		return nil, fault
	}
	return file, err
}

func (f *folder) addListed(subject string, e entry) error {
	if e.Alias != "" {
		f.aliases[subject] = e.Alias
		return nil
	}
	file, err := f.readListed(e.File, e.Type, e.line, fmt.Sprintf("subject %q", subject))
	if err == nil {
		f.library.Named = append(f.library.Named, file)
	}
	return f.addRead(&unit{subject: subject, file: file, settings: e.settings, terms: e.terms, links: e.References}, f.path(e.File), err)
}

// addRead adds a unit with the outcome of reading its file. A fault in another
// part's file does not stop this part.
func (f *folder) addRead(u *unit, path string, readErr error) error {
	if readErr != nil && f.part.has(u.subject, path) {
		return readErr
	}
	u.file = cmp.Or(u.file, &schemafile.File{Path: path})
	return f.add(u)
}

func (f *folder) add(u *unit) error {
	if other := f.units[u.subject]; other != nil {
		return &schemafile.Error{Path: u.file.Path, Message: fmt.Sprintf("its subject would be %q, which is that of %s", u.subject, other.file.Path)}
	}
	if f.aliases[u.subject] != "" {
		return &schemafile.Error{Path: u.file.Path, Message: fmt.Sprintf("its subject would be %q, which is an alias", u.subject)}
	}
	f.units[u.subject] = u
	f.subjects[u.file.Path] = append(f.subjects[u.file.Path], u.subject)
	return nil
}

func (f *folder) addByNaming(path string) error {
	stem := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), ".schema")
	byTopic := cmp.Or(f.manifest.Naming, namingTopic) == namingTopic
	if byTopic && !strings.HasSuffix(stem, "-key") && !strings.HasSuffix(stem, "-value") ||
		f.manifest.Naming == namingTopicRecord && filepath.Dir(path) == f.dir {
		return nil
	}
	file, err := f.library.Read(path, "")
	switch {
	case err != nil && byTopic:
		return f.addRead(&unit{subject: f.manifest.qualify(stem)}, path, err)
	case err != nil:
		return f.ifInPart(path, err)
	case file.Foreign:
		return nil
	case byTopic:
		return f.addUnlisted(stem, file)
	}
	for _, record := range file.Records() {
		if err := f.addByRecordName(record); err != nil {
			return err
		}
	}
	return nil
}

// ifInPart drops the fault of a file that lies outside the part.
func (f *folder) ifInPart(path string, err error) error {
	if !f.part.hasPath(path) {
		return nil
	}
	return err
}

func (f *folder) addByRecordName(file *schemafile.File) error {
	if err := file.Assume(""); err != nil {
		return f.ifInPart(file.Path, err)
	}
	name, err := file.RecordName()
	if name == "" {
		return f.ifInPart(file.Path, err)
	}
	if f.manifest.Naming == namingTopicRecord {
		name = filepath.Base(filepath.Dir(file.Path)) + "-" + name
	}
	return f.addUnlisted(name, file)
}

// addUnlisted leaves out IDL whose subject has a schema file, or the same schema from
// other IDL.
func (f *folder) addUnlisted(name string, file *schemafile.File) error {
	subject := f.manifest.qualify(name)
	other := f.units[subject]
	if other != nil && schemafile.IsIDL(file.Path) && (!schemafile.IsIDL(other.file.Path) || other.file.Text == file.Text) {
		return nil
	}
	return f.add(&unit{subject: subject, file: file})
}

// provider returns the unit whose file a reference name means, or nil. A file
// with no subject gets one, unless it is ignored.
func (f *folder) provider(from *unit, name string) (*unit, error) {
	file, err := f.library.Find(from.file, name)
	if err != nil {
		return nil, err
	}
	if file == nil {
		return f.namesake(from, name), nil
	}
	context := subjectname.Context(from.subject)
	for _, subject := range f.subjects[file.Path] {
		if subjectname.Context(subject) == context && f.units[subject].file.Member == file.Member {
			return f.units[subject], nil
		}
	}
	if f.ignores(file.Path) {
		return f.namesake(from, name), nil
	}
	u := &unit{subject: subjectname.Clean(subjectname.Join(context, f.sharedSubject(file, name))), file: file}
	return u, f.add(u)
}

// namesake returns the unit whose subject is a reference's name, or nil. As in the
// registry, that subject supplies a reference that no file does.
func (f *folder) namesake(from *unit, name string) *unit {
	if u := f.units[subjectname.Join(subjectname.Context(from.subject), name)]; u != from {
		return u
	}
	return nil
}

// sharedSubject names a file that is only referred to. Referrers may each call it
// something else, and the subject must not depend on which of them comes first.
func (f *folder) sharedSubject(file *schemafile.File, name string) string {
	if defined := file.Names().Defined; file.Type == schemas.Avro && len(defined) > 0 {
		own, _ := file.RecordName() // A fault shows when the file is planned.
		return cmp.Or(own, defined[0])
	}
	for _, dir := range f.library.Include {
		if path := schemafile.Within(dir, file.Path); file.Type == schemas.JSON && path != "" {
			return path
		}
	}
	return name // Serializers register an import under its name too.
}

// unused lists the part's schema files that belong to no subject, and that no IDL imports.
func (f *folder) unused() []string {
	imported := map[string]bool{}
	for _, u := range f.units {
		for _, path := range u.file.Imports() {
			imported[path] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(f.paths), func(path string) bool { return len(f.subjects[path]) > 0 || imported[path] || !f.part.hasPath(path) })
}
