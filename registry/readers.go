package registry

import (
	"cmp"
	"context"
	"slices"

	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/format/hazard"
	"github.com/kanon/kanon/schemas"
)

// UseReaders is for Kanon's own packages. It gives the registry the declared readers,
// which live in a topic of their own, and must come before the first request. The
// function returns the current ones of a subject, or for "" of all subjects.
func (r *Registry) UseReaders(of func(ctx context.Context, subject string) ([]readerset.Reader, error)) {
	r.readersOf = of
}

// Resolve returns the subject that a name stands for, after its alias, provided that
// the name is valid and the caller may read both. The subject need not exist.
func (c Caller) Resolve(ctx context.Context, name string) (string, error) {
	subject, err := c.resolve(c.freshest(ctx), Read, name)
	return subject, cmp.Or(err, validateSubject(subject))
}

// Readers is for Kanon's own packages. It lists the declared readers of a subject, or
// for "" of all readable subjects, each with the version that it counts for.
func (c Caller) Readers(ctx context.Context, name string) (readers []readerset.Reader, err error) {
	subject := ""
	if name != "" {
		subject, err = c.Resolve(ctx, name)
	}
	if err != nil || c.registry.readersOf == nil {
		return nil, err
	}
	readers, err = c.registry.readersOf(ctx, subject)
	readers = slices.DeleteFunc(readers, func(reader readerset.Reader) bool { return !c.allows(Read, reader.Subject) })
	s := c.state()
	for i, reader := range readers {
		same := first(s.newestFirst(reader.Subject), func(v *Version) bool { return v.Text == reader.Schema })
		if v := cmp.Or(same, s.version(reader.Subject, Latest)); v != nil {
			readers[i].Version = v.Number
		}
	}
	return readers, err
}

// PrepareReader is for Kanon's own packages. It parses a declaration under the limits
// of any new schema, and gives its text the form in which a version would be stored.
func (c Caller) PrepareReader(ctx context.Context, reader *readerset.Reader) error {
	reader.SchemaType = cmp.Or(reader.SchemaType, schemas.Avro)
	format, err := formats.For(reader.SchemaType)
	if err = cmp.Or(err, reader.Validate()); err != nil {
		return fail(CodeInvalidSchema, "The reader cannot be declared: %v.", err)
	}
	limits := c.registry.options.Limits
	if len(reader.Imports) > limits.References {
		return fail(CodeInvalidSchema, "The reader has more than the limit of %d imports (max-references).", limits.References)
	}
	source, _ := reader.Source() // Validate has tried it.
	text := &parsable{format: format, source: source, size: reader.TextBytes(), options: schemas.ParseOptions{Lenient: true, Limits: limits}}
	return c.begin(ctx).withParsed(func(parsed []schemas.Schema) error {
		reader.Schema = parsed[0].Canonical()
		return nil
	}, text)
}

// declaredReaders returns a subject's readers for a check. The finder parses one at a
// time, so room stands for the largest of them when memory is reserved.
func (op *operation) declaredReaders(subject string) (readers []hazard.Reader, room *parsable, err error) {
	room = &parsable{}
	if op.registry.readersOf == nil || subject == "" {
		return nil, room, nil
	}
	if op.inSequencer {
		return nil, room, errNeedsParse // The sequencer must not wait for another topic either.
	}
	declared, err := op.registry.readersOf(op.ctx, subject)
	for _, reader := range declared {
		source, _ := reader.Source() // Only valid declarations are stored.
		readers = append(readers, hazard.Reader{Name: reader.Name, Owner: reader.Owner, Type: reader.SchemaType, Source: source})
		room.size = max(room.size, reader.TextBytes())
	}
	return readers, room, err
}
