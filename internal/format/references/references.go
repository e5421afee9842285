// Package references follows a schema's references through a registry. It is the
// one walker: the server, the serializers and the tools differ only in how they
// fetch a version.
package references

import (
	"cmp"
	"fmt"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Schema is a text whose references have not been followed yet.
type Schema struct {
	// Subject gives the context in which References are read. It may be a whole
	// context such as ":.eu:", or "" for the default one.
	Subject string
	// Version is the number of a fetched schema, also if the latest was asked for.
	Version    int
	Text       string
	References []contract.Reference
}

// Fetch returns one version of a subject, which is qualified by its context.
// Version -1 asks for the latest. A numbered version should be returned even if
// it is soft-deleted, so that old records stay readable.
type Fetch func(subject string, version int) (Schema, error)

// Error reports references that form a cycle or reach too many schemas.
type Error struct{ Message string }

func (e *Error) Error() string { return e.Message }

// Resolve returns root's text with everything that it refers to. References keep
// their names and subjects as written, and get the version that was fetched.
// Each version is fetched once, and all references to it share one Source.
//
// At most limit schemas are reached; 0 means the default of [schemas.Limits]. An
// error from fetch is returned as it is, and any other is an *Error.
func Resolve(root Schema, limit int, fetch Fetch) (schemas.Source, error) {
	w := walker{fetch: fetch, limit: schemas.Limits{References: limit}.WithDefaults().References}
	return w.source(root)
}

type walker struct {
	fetch   Fetch
	limit   int
	reached int
	seen    map[address]*target
}

type address struct {
	subject string
	version int
}

// target is a fetched version. Its source is nil while its own references are
// being followed, so meeting it in that state means a cycle.
type target struct {
	version int
	source  *schemas.Source
}

func (w *walker) source(schema Schema) (schemas.Source, error) {
	source := schemas.Source{Text: schema.Text}
	context := subjectname.Context(schema.Subject)
	for _, reference := range schema.References {
		found, err := w.follow(address{subjectname.In(context, reference.Subject), reference.Version})
		if err != nil {
			return source, err
		}
		if found.source == nil {
			return source, &Error{fmt.Sprintf("version %d of subject %q refers to itself", found.version, subjectname.In(context, reference.Subject))}
		}
		source.References = append(source.References, schemas.Reference{
			Name: reference.Name, Subject: reference.Subject, Version: found.version, Source: found.source,
		})
	}
	return source, nil
}

func (w *walker) follow(asked address) (*target, error) {
	if known := w.seen[asked]; known != nil {
		return known, nil
	}
	schema, err := w.fetch(asked.subject, asked.version)
	if err != nil {
		return nil, err
	}
	// "Latest" may turn out to be a version that was already reached by number.
	numbered := address{asked.subject, cmp.Or(schema.Version, asked.version)}
	if known := w.seen[numbered]; known != nil {
		w.seen[asked] = known
		return known, nil
	}
	if w.reached == w.limit {
		return nil, &Error{fmt.Sprintf("the schema reaches more than the limit of %d references (max-references)", w.limit)}
	}
	if w.seen == nil {
		w.seen = map[address]*target{}
	}
	found := &target{version: numbered.version}
	w.seen[asked], w.seen[numbered] = found, found
	w.reached++

	schema.Subject = cmp.Or(schema.Subject, asked.subject)
	source, err := w.source(schema)
	found.source = &source
	return found, err
}
