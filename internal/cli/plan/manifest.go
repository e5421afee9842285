package plan

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kanon/kanon/compat"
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
	// Level applies to every subject that has none of its own here.
	Level    string           `yaml:"level,omitempty"`
	Subjects map[string]entry `yaml:"subjects,omitempty"`
}

// entry describes one subject. In YAML, a file name alone will do.
type entry struct {
	File       string       `yaml:"file"`
	Type       schemas.Type `yaml:"type,omitempty"`
	Level      string       `yaml:"level,omitempty"`
	References []link       `yaml:"references,omitempty"`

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
	return decodeMapping(node, (*plain)(e), "file", "type", "level", "references")
}

// UnmarshalYAML refuses a link that is not whole.
func (l *link) UnmarshalYAML(node *yaml.Node) error {
	type plain link
	if err := decodeMapping(node, (*plain)(l), "name", "subject", "version"); err != nil {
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
	return decodeMapping(node, (*plain)(m), "naming", "level", "subjects")
}

func decodeMapping(node *yaml.Node, into any, keys ...string) error {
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
	if err := decoder.Decode(m); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var further yaml.Node
	if err := decoder.Decode(&further); !errors.Is(err, io.EOF) {
		return nil, faultAt(further.Line, "a manifest is one YAML document")
	}
	if m.Naming != "" && !slices.Contains(namings, m.Naming) {
		return nil, faultAt(0, "%q is not a naming; the namings are %s", m.Naming, strings.Join(namings, ", "))
	}
	if err := tidyLevel(&m.Level); err != nil {
		return nil, err
	}
	for _, subject := range slices.Sorted(maps.Keys(m.Subjects)) {
		e := m.Subjects[subject]
		if err := e.tidy(subject); err != nil {
			return nil, faultAt(e.line, "subject %q: %v", subject, err)
		}
		m.Subjects[subject] = e
	}
	return m, nil
}

func (e *entry) tidy(subject string) error {
	e.Type = schemas.Type(strings.ToUpper(string(e.Type)))
	switch {
	case subject == "":
		return errors.New("the name is empty")
	case e.File == "":
		return errors.New("it needs a file")
	case !filepath.IsLocal(filepath.FromSlash(e.File)):
		return fmt.Errorf("the file %q lies outside the folder", e.File)
	case e.Type != "" && !slices.Contains(formats.Types(), e.Type):
		return fmt.Errorf("%q is not a schema type; the types are %v", e.Type, formats.Types())
	}
	return tidyLevel(&e.Level)
}

func tidyLevel(name *string) error {
	if *name == "" {
		return nil
	}
	level, err := compat.ParseLevel(*name)
	*name = string(level)
	return err
}
