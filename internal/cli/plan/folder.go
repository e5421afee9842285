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
	library  *schemafile.Library
	// paths lists every schema file.
	paths []string
	units map[string]*unit
	// subjects lists, for a path, the subjects that have it.
	subjects map[string][]string
}

// unit is a subject and its file.
type unit struct {
	subject string
	file    *schemafile.File
	level   string
	links   []link
}

func openFolder(dir string) (*folder, error) {
	dir = filepath.Clean(dir)
	f := &folder{
		dir: dir, library: &schemafile.Library{Root: dir, Include: []string{dir}},
		units: make(map[string]*unit), subjects: make(map[string][]string),
	}
	var err error
	if f.paths, err = schemafile.List(dir, true); err != nil {
		return nil, err
	}
	if f.manifest, err = readManifest(dir); err != nil {
		return nil, err
	}
	for _, subject := range slices.Sorted(maps.Keys(f.manifest.Subjects)) {
		if err := f.addListed(subject, f.manifest.Subjects[subject]); err != nil {
			return nil, err
		}
	}
	for _, path := range f.paths {
		if len(f.subjects[path]) > 0 {
			continue
		}
		if err := f.addByNaming(path); err != nil {
			return nil, err
		}
	}
	if len(f.units) == 0 {
		return nil, fmt.Errorf("no file in %s has a subject; name files such as orders-value.avsc, or list them in %s", dir, ManifestName)
	}
	return f, nil
}

func (f *folder) addListed(subject string, e entry) error {
	file, err := schemafile.Read(filepath.Join(f.dir, filepath.FromSlash(e.File)), e.Type)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		fault := faultAt(e.line, "subject %q: cannot read %s: %v", subject, e.File, failure.Err)
		fault.Path = filepath.Join(f.dir, ManifestName)
		return fault
	} else if err != nil {
		return err
	}
	return f.add(&unit{subject: subject, file: file, level: e.Level, links: e.References})
}

func (f *folder) add(u *unit) error {
	u.subject, u.level = subjectname.Clean(u.subject), cmp.Or(u.level, f.manifest.Level)
	if other := f.units[u.subject]; other != nil {
		return &schemafile.Error{Path: u.file.Path, Message: fmt.Sprintf("its subject would be %q, which is that of %s", u.subject, other.file.Path)}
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
	file, err := schemafile.Read(path, "")
	if err != nil {
		return err
	}
	if byTopic {
		return f.add(&unit{subject: stem, file: file})
	}
	if err := file.Assume(""); err != nil {
		return err
	}
	subject, err := file.RecordName()
	if subject == "" {
		return err
	}
	if f.manifest.Naming == namingTopicRecord {
		subject = filepath.Base(filepath.Dir(path)) + "-" + subject
	}
	return f.add(&unit{subject: subject, file: file})
}

// provider returns the unit whose file a reference name means, or nil. A file
// with no subject gets one.
func (f *folder) provider(from *unit, name string) (*unit, error) {
	file, err := f.library.Find(from.file, name)
	if file == nil {
		return nil, err
	}
	context := subjectname.Context(from.subject)
	for _, subject := range f.subjects[file.Path] {
		if subjectname.Context(subject) == context {
			return f.units[subject], nil
		}
	}
	u := &unit{subject: subjectname.Join(context, f.sharedSubject(file, name)), file: file}
	return u, f.add(u)
}

// sharedSubject names a file that is only referred to. Referrers may each call it
// something else, and the subject must not depend on which of them comes first.
func (f *folder) sharedSubject(file *schemafile.File, name string) string {
	if defined := file.Names().Defined; file.Type == schemas.Avro && len(defined) > 0 {
		own, _ := file.RecordName() // A fault shows when the file is planned.
		return cmp.Or(own, defined[0])
	}
	if path, err := filepath.Rel(f.dir, file.Path); file.Type == schemas.JSON && err == nil {
		return filepath.ToSlash(path)
	}
	return name // Serializers register an import under its name too.
}

// unused lists the schema files that belong to no subject.
func (f *folder) unused() []string {
	return slices.DeleteFunc(slices.Clone(f.paths), func(path string) bool { return len(f.subjects[path]) > 0 })
}
