// Package readerset holds declared readers: the schemas with which applications
// say that they read a subject. It has their form in the API and in their topic.
package readerset

import (
	"errors"
	"fmt"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas"
)

// Key names a declaration.
type Key struct {
	Subject string `json:"subject"`
	Name    string `json:"name"`
}

func (k Key) String() string { return fmt.Sprintf("reader %q of %q", k.Name, k.Subject) }

// Path is the declaration's address in the API.
func (k Key) Path() string {
	return "/kanon/v1" + subjectname.Path(k.Subject) + "/readers/" + subjectname.Segment(k.Name)
}

// validName leaves the length to CheckName: a counted repeat would take 5 MB to compile.
var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN._@/:-]*$`)

// CheckName fails for a name that a reader cannot have.
func CheckName(name string) error {
	if utf8.RuneCountInString(name) > 128 || !validName.MatchString(name) {
		return fmt.Errorf("the reader's name %q must start with a letter or digit, and have at most 128 letters, digits and . _ @ / : -", name)
	}
	return nil
}

// Reader is one declaration. It holds a copy of every schema that its own refers
// to, so it stays whole whatever happens to the registry's subjects.
type Reader struct {
	Key
	// Owner is the principal that declared it, or "" without access control.
	Owner      string       `json:"owner,omitempty"`
	DeclaredAt time.Time    `json:"declaredAt,omitzero"`
	SchemaType schemas.Type `json:"schemaType,omitempty"`
	Text
	// Imports lists each referenced schema once, after all that it refers to.
	Imports []Text `json:"imports,omitempty"`
	// Version is given in lists, and is not stored. It is the subject's version that
	// has the same schema, or else the latest, or 0 if the subject has none.
	Version int `json:"version,omitempty"`
}

// Text is a schema whose references lead to a Reader's imports.
type Text struct {
	Schema string `json:"schema"`
	// Uses lists the references.
	Uses []Use `json:"uses,omitempty"`
}

// Use gives one of the imports, by its index from 0, a name inside a schema.
type Use struct {
	Name   string `json:"name"`
	Import int    `json:"import"`
}

// New returns the declaration of a parsed schema.
func New(key Key, schema schemas.Schema) Reader {
	r := Reader{Key: key, SchemaType: schema.Format().Type()}
	r.Text = r.flatten(schema.Source(), map[*schemas.Source]int{})
	return r
}

func (r *Reader) flatten(source schemas.Source, indexes map[*schemas.Source]int) Text {
	text := Text{Schema: source.Text}
	for _, reference := range source.References {
		if _, listed := indexes[reference.Source]; !listed {
			imported := r.flatten(*reference.Source, indexes)
			indexes[reference.Source], r.Imports = len(r.Imports), append(r.Imports, imported)
		}
		text.Uses = append(text.Uses, Use{reference.Name, indexes[reference.Source]})
	}
	return text
}

// Source returns the schema in the form that a format parses.
func (r *Reader) Source() (schemas.Source, error) {
	sources := make([]schemas.Source, len(r.Imports)+1)
	for i, text := range r.texts() {
		sources[i].Text = text.Schema
		for _, use := range text.Uses {
			if use.Import < 0 || use.Import >= i {
				return schemas.Source{}, errors.New("each of its uses must give the index of an earlier import")
			}
			sources[i].References = append(sources[i].References, schemas.Reference{Name: use.Name, Source: &sources[use.Import]})
		}
	}
	return sources[len(r.Imports)], nil
}

// texts returns the imports, and then the reader's own schema.
func (r *Reader) texts() []Text { return append(r.Imports[:len(r.Imports):len(r.Imports)], r.Text) }

// TextBytes is the length of the schema and its imports together.
func (r *Reader) TextBytes() (size int) {
	for _, text := range r.texts() {
		size += len(text.Schema)
	}
	return size
}
