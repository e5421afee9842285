package plan

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas"
)

// readerEntry says that an application reads a subject with a file's schema. The
// subject need not be one of the folder's.
type readerEntry struct {
	Subject string       `yaml:"subject"`
	Name    string       `yaml:"name"`
	File    string       `yaml:"file"`
	Type    schemas.Type `yaml:"type,omitempty"`

	line int
}

// UnmarshalYAML refuses a reader that is not whole.
func (r *readerEntry) UnmarshalYAML(node *yaml.Node) error {
	type plain readerEntry
	r.line = node.Line
	if err := decodeMapping(node, (*plain)(r)); err != nil {
		return err
	}
	if r.Subject == "" || r.Name == "" {
		return faultAt(r.line, "a reader needs a subject, a name and a file")
	}
	if err := readerset.CheckName(r.Name); err != nil {
		return faultAt(r.line, "%v", err)
	}
	if err := tidyFile(r.File, &r.Type); err != nil {
		return faultAt(r.line, "reader %q: %v", r.Name, err)
	}
	return nil
}

// Declaration is a reader that a plan declares, or declares anew with another schema.
type Declaration struct {
	Reader readerset.Reader `json:"reader"`
	Action Action           `json:"action"`
	Path   string           `json:"file"`
	// Refusal says why the registry would not take it, as when someone else owns that name.
	Refusal string `json:"refusal,omitempty"`
	// Before is the schema that is declared so far.
	Before string `json:"-"`
}

// planReaders adds a declaration for each reader of the part that the registry lacks.
func (p *planner) planReaders(ctx context.Context) error {
	for _, e := range p.ownReaders() {
		key := readerset.Key{Subject: p.client.Spell(p.manifest.qualify(e.Subject)), Name: e.Name}
		if err := p.planReader(ctx, key, e); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) planReader(ctx context.Context, key readerset.Key, e readerEntry) error {
	subject, err := p.load(ctx, key.Subject)
	if err != nil {
		return err
	}
	if subject.Basis == nil { // Every registry that keeps readers gives one.
		p.addWarning(Warning{Kind: Unsupported, Subject: key.Subject, Path: p.path(e.File), Message: fmt.Sprintf("this registry cannot keep the %v", key)})
		return nil
	}
	file, err := p.readListed(e.File, e.Type, e.line, key.String())
	if err != nil {
		return err
	}
	if err := file.Assume(subject.Type()); err != nil {
		return err
	}
	library := p.newLibrary()
	library.Fallback = func(name string) (*schemas.Reference, error) { return subject.Reference(ctx, name) }
	schema, err := library.Parse(file, schemas.ParseOptions{})
	if err != nil {
		return err
	}
	declared, err := p.client.Readers(ctx, key.Subject)
	if err != nil {
		return fmt.Errorf("listing the readers of %q: %w", key.Subject, err)
	}
	d := &Declaration{Reader: readerset.New(key, schema), Action: Create, Path: file.Path}
	d.Reader.Schema = schema.Canonical() // The registry stores that form.
	if i := slices.IndexFunc(declared, func(r readerset.Reader) bool { return r.Name == key.Name }); i >= 0 {
		if sameReader(declared[i], d.Reader) {
			return nil
		}
		d.Action, d.Before = Update, schemafile.Readable(declared[i].Schema)
	}
	err = p.client.TryReader(ctx, d.Reader)
	if remote.Status(err)/100 == 4 {
		d.Refusal, p.plan.Compatible = err.Error(), false
	} else if err != nil {
		return fmt.Errorf("checking the %v: %w", key, err)
	}
	p.plan.Readers = append(p.plan.Readers, d)
	return nil
}

// sameReader compares two declarations' schemas, apart from their line ends and JSON layout.
func sameReader(a, b readerset.Reader) bool {
	sameText := func(x, y readerset.Text) bool {
		printed := func(text string) string { return schemafile.Readable(strings.ReplaceAll(text, "\r\n", "\n")) }
		return printed(x.Schema) == printed(y.Schema) && reflect.DeepEqual(x.Uses, y.Uses)
	}
	return a.SchemaType == b.SchemaType && sameText(a.Text, b.Text) && slices.EqualFunc(a.Imports, b.Imports, sameText)
}

// declareReaders comes after the other changes, because readers are kept in another topic.
func (p *Plan) declareReaders(ctx context.Context, client *remote.Client) error {
	for _, d := range p.Readers {
		if _, err := client.DeclareReader(ctx, d.Reader); err != nil {
			return fmt.Errorf("stopped at the %v, and the changes before it stay in place: %w", d.Reader.Key, err)
		}
	}
	return nil
}
