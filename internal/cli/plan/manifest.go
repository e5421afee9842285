package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// ManifestName is the file that says which subjects a folder's schemas belong to.
const ManifestName = "kanon.yaml"

// The ways to name the subject of a file that the manifest does not list.
const (
	namingTopic       = "topic"
	namingRecord      = "record"
	namingTopicRecord = "topic-record"
)

var namings = []string{namingTopic, namingRecord, namingTopicRecord}

type manifest struct {
	Naming string `yaml:"naming,omitempty"`
	// Context holds every subject here whose name gives none.
	Context string `yaml:"context,omitempty"`
	// The settings apply to every subject here, unless its entry gives another value.
	settings `yaml:",inline"`
	// Owns has patterns for the subjects that should have a file here.
	Owns []string `yaml:"owns,omitempty"`
	// Ignore lists the files and subfolders that belong to no subject on purpose.
	Ignore   []string         `yaml:"ignore,omitempty"`
	Subjects map[string]entry `yaml:"subjects,omitempty"`
	Readers  []readerEntry    `yaml:"readers,omitempty"`
}

// qualify returns the subject, or the pattern, that a name in the manifest means.
func (m *manifest) qualify(name string) string {
	if strings.HasPrefix(name, subjectname.AllContexts) {
		return name
	}
	return subjectname.In(cmp.Or(m.Context, subjectname.DefaultContext), name)
}

// entry describes one subject. In YAML, a file name alone will do.
type entry struct {
	File string `yaml:"file,omitempty"`
	// Alias is the subject that this one stands for. Such an entry has nothing else.
	Alias      string       `yaml:"alias,omitempty"`
	Type       schemas.Type `yaml:"type,omitempty"`
	settings   `yaml:",inline"`
	References []link `yaml:"references,omitempty"`
	terms      `yaml:",inline"`

	line int
}

// link is a reference given by hand. Without a version it follows its subject.
type link struct {
	Name    string `yaml:"name"`
	Subject string `yaml:"subject"`
	Version int    `yaml:"version,omitempty"`
}

// UnmarshalYAML notes the entry's line and takes the short form.
func (e *entry) UnmarshalYAML(node *yaml.Node) error {
	e.line = node.Line
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&e.File)
	}
	type plain entry
	return decodeMapping(node, (*plain)(e))
}

// UnmarshalYAML refuses a link that is not whole.
func (l *link) UnmarshalYAML(node *yaml.Node) error {
	type plain link
	if err := decodeMapping(node, (*plain)(l)); err != nil {
		return err
	}
	if l.Name == "" || l.Subject == "" || l.Version < 0 {
		return faultAt(node.Line, "a reference needs a name, a subject and perhaps a version from 1")
	}
	return nil
}

// UnmarshalYAML refuses unknown settings.
func (m *manifest) UnmarshalYAML(node *yaml.Node) error {
	type plain manifest
	return decodeMapping(node, (*plain)(m))
}

// decodeMapping fills the struct that into points to, and refuses keys that it lacks.
func decodeMapping(node *yaml.Node, into any) error {
	var keys []string
	for _, field := range reflect.VisibleFields(reflect.TypeOf(into).Elem()) {
		if name := tagName(field, "yaml"); name != "" {
			keys = append(keys, name)
		}
	}
	if node.Kind != yaml.MappingNode {
		return faultAt(node.Line, "expected settings such as %s", strings.Join(keys, ", "))
	}
	for i := 0; i < len(node.Content); i += 2 {
		if key := node.Content[i]; !slices.Contains(keys, key.Value) && key.Tag != "!!merge" {
			return faultAt(key.Line, "%q is not a setting here; the settings are %s", key.Value, strings.Join(keys, ", "))
		}
	}
	return node.Decode(into)
}

func tagName(field reflect.StructField, key string) string {
	name, _, _ := strings.Cut(field.Tag.Get(key), ",")
	return name
}

// faultAt returns an error whose path readManifest fills in.
func faultAt(line int, format string, args ...any) *schemafile.Error {
	return &schemafile.Error{Position: schemas.Position{Line: line}, Message: fmt.Sprintf(format, args...)}
}

// readManifest takes a folder without a manifest for one with an empty manifest.
func readManifest(dir string) (*manifest, error) {
	path := filepath.Join(dir, ManifestName)
	text, err := textfile.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	misnamed := filepath.Join(dir, "kanon.yml")
	if _, err := os.Stat(misnamed); err == nil {
		return nil, &schemafile.Error{Path: misnamed, Message: "the manifest must be named " + ManifestName}
	}
	m, err := parseManifest(text)
	if err != nil {
		fault, ok := errors.AsType[*schemafile.Error](err)
		if !ok {
			fault = faultAt(0, "%s", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
		}
		fault.Path = path
		return nil, fault
	}
	return m, nil
}

func parseManifest(text string) (*manifest, error) {
	m := &manifest{}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document yaml.Node
	if err := decoder.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var lines [][]rune
	for line := range strings.Lines(text) {
		lines = append(lines, []rune(line))
	}
	if err := refuseTags(&document, lines); err != nil {
		return nil, err
	}
	if err := document.Decode(m); err != nil {
		return nil, err
	}
	var further yaml.Node
	if err := decoder.Decode(&further); !errors.Is(err, io.EOF) {
		return nil, faultAt(further.Line, "a manifest is one YAML document")
	}
	return m, m.tidy()
}

// refuseTags refuses a value that starts with an unquoted "!". YAML takes that for a
// tag and drops it, which would turn a rule's expression into its opposite.
func refuseTags(node *yaml.Node, lines [][]rune) error {
	if node.Kind == yaml.ScalarNode && node.Line >= 1 && node.Line <= len(lines) {
		line := lines[node.Line-1]
		start := min(max(node.Column-1, 0), len(line))
		rest := string(line[start:min(start+2, len(line))])
		if strings.HasPrefix(rest, "!") && rest != "!!" {
			return faultAt(node.Line, "put a text that starts with ! in quotes")
		}
	}
	for _, child := range node.Content {
		if err := refuseTags(child, lines); err != nil {
			return err
		}
	}
	return nil
}

func (m *manifest) tidy() error {
	if m.Naming != "" && !slices.Contains(namings, m.Naming) {
		return faultAt(0, "%q is not a naming; the namings are %s", m.Naming, strings.Join(namings, ", "))
	}
	if m.Context != "" {
		m.Context = subjectname.CleanContext(m.Context)
	}
	if strings.Contains(m.Context, ":") {
		return faultAt(0, "the context %q has a colon in its name", m.Context)
	}
	for _, subject := range slices.Sorted(maps.Keys(m.Subjects)) {
		e := m.Subjects[subject]
		if err := e.tidy(subject); err != nil {
			return faultAt(e.line, "subject %q: %v", subject, err)
		}
		m.Subjects[subject] = e
	}
	declared := map[[2]string]bool{}
	for _, r := range m.Readers {
		key := [2]string{m.qualify(r.Subject), r.Name}
		if declared[key] {
			return faultAt(r.line, "the reader %q of %q is listed twice", r.Name, r.Subject)
		}
		declared[key] = true
	}
	return m.settings.tidy()
}

func (e *entry) tidy(subject string) error {
	switch {
	case subject == "":
		return errors.New("the name is empty")
	case e.Alias == "":
		return cmp.Or(tidyFile(e.File, &e.Type), e.settings.tidy())
	case e.Alias == subject:
		return errors.New("it cannot be its own alias")
	case !reflect.DeepEqual(*e, entry{Alias: e.Alias, line: e.line}):
		return fmt.Errorf("an alias has no file or settings; give those to %q", e.Alias)
	}
	return nil
}

// tidyFile checks a file's name, and puts its type in upper case.
func tidyFile(file string, t *schemas.Type) error {
	*t = schemas.Type(strings.ToUpper(string(*t)))
	switch {
	case file == "":
		return errors.New("it needs a file")
	case !filepath.IsLocal(filepath.FromSlash(file)):
		return fmt.Errorf("the file %q lies outside the folder", file)
	case *t != "" && !slices.Contains(formats.Types(), *t):
		return fmt.Errorf("%q is not a schema type; the types are %v", *t, formats.Types())
	}
	return nil
}
