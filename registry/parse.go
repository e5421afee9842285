package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"weak"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/format/references"
	"github.com/kanon/kanon/schemas"
)

// parsedContent is what parsing told of a stored schema. The schema itself is
// many times the size of its text, so it is kept only until memory is collected.
type parsedContent struct {
	identity identity
	schema   weak.Pointer[schemas.Schema]
}

// identity is the digest of a schemas.Schema's Identity.
type identity [sha256.Size]byte

func identityOf(schema schemas.Schema) identity { return sha256.Sum256([]byte(schema.Identity())) }

// parsable is a text with everything that it refers to, ready to be parsed.
type parsable struct {
	format  formats.Format
	source  schemas.Source
	options schemas.ParseOptions
	// reached holds the versions that the references lead to, and size is the length
	// of their texts and this one together.
	reached []*Version
	size    int
	// stored is the version that has the text, or nil if it comes from a request.
	stored *Version
	cached weak.Pointer[schemas.Schema]
}

// resolveReferences follows the references of a definition in a context, to
// soft-deleted versions too. The caller needs the right to read all that they reach.
func (op *operation) resolveReferences(s *state, context string, d *Definition) (*parsable, error) {
	format, err := formats.For(d.Type)
	if err != nil {
		return nil, fail(CodeInvalidSchema, "Invalid schema type: %v.", err)
	}
	p := &parsable{format: format, size: len(d.Text), options: schemas.ParseOptions{Lenient: true, Limits: op.registry.options.Limits}}
	fetch := func(subject string, number int) (references.Schema, error) {
		v, err := op.referenced(s, subject, number)
		if err != nil {
			return references.Schema{}, err
		}
		p.reached, p.size = append(p.reached, v), p.size+len(v.Text)
		return references.Schema{Subject: v.Subject, Version: v.Number, Text: v.Text, References: v.References}, nil
	}
	root := references.Schema{Subject: subjectname.Whole(context), Text: d.Text, References: d.References}
	p.source, err = references.Resolve(root, p.options.Limits.References, fetch)
	if fault, ok := errors.AsType[*references.Error](err); ok {
		return nil, fail(CodeInvalidSchema, "Invalid schema: %v.", fault)
	}
	return p, err
}

func (op *operation) referenced(s *state, subject string, number int) (*Version, error) {
	if v := op.dryRun.unregistered(subject, number); v != nil {
		return v, nil
	}
	if err := op.require(Read, subject); err != nil {
		return nil, err
	}
	v := s.version(subject, number)
	if v == nil {
		return nil, fail(CodeInvalidSchema, "Invalid schema: a reference names version %d of subject %q, which does not exist.", number, subject)
	}
	return v, nil
}

// resolveStored is resolveReferences for a version that is stored already.
func (op *operation) resolveStored(s *state, v *Version) (*parsable, error) {
	p, err := op.resolveReferences(s, v.context, &v.Definition)
	if err != nil {
		return nil, storedFault(v, err)
	}
	// A limit that was added or lowered must not lock out what was stored before.
	limits := &p.options.Limits
	limits.SchemaDepth = max(limits.SchemaDepth, schemas.Limits{}.WithDefaults().SchemaDepth)
	limits.SchemaParts = 0 // A lenient parse takes this for no limit.
	p.stored = v
	if known := v.parsed.Load(); known != nil {
		p.cached = known.schema
	}
	return p, nil
}

// withMemory runs work that parses some texts, once there is memory for them all.
// All parsing and checking goes through it, which keeps both out of the sequencer.
// The work must not call withMemory, and should let go of the schemas when it ends.
func (op *operation) withMemory(work func() error, texts ...*parsable) error {
	if op.inSequencer {
		return errNeedsParse
	}
	size := 0
	for _, text := range texts {
		size += text.size
	}
	release, err := op.registry.parseMemory.reserve(op.ctx, size)
	if err != nil {
		return err
	}
	defer release()
	return work()
}

// interrupted reports whether err says that a schema was not looked at, as opposed
// to that something is wrong with it.
func interrupted(err error) bool {
	return errors.Is(err, errNeedsParse) || statusOf(err) == http.StatusServiceUnavailable
}

// parse returns the schema. It is for the work that is given to withMemory.
func (p *parsable) parse() (schemas.Schema, error) {
	if schema := p.cached.Value(); schema != nil {
		return *schema, nil
	}
	schema, err := p.format.Parse(p.source, p.options)
	if err != nil && p.stored != nil {
		return nil, storedFault(p.stored, err)
	} else if err != nil {
		return nil, fail(CodeInvalidSchema, "Invalid schema: %v", err)
	}
	p.cached = weak.Make(&schema)
	if p.stored != nil {
		p.stored.parsed.Store(&parsedContent{identityOf(schema), p.cached})
	}
	return schema, nil
}

// withParsed is withMemory for work that needs each of the texts parsed.
func (op *operation) withParsed(work func([]schemas.Schema) error, texts ...*parsable) error {
	return op.withMemory(func() error {
		parsed := make([]schemas.Schema, len(texts))
		for i, text := range texts {
			var err error
			if parsed[i], err = text.parse(); err != nil {
				return err
			}
		}
		return work(parsed)
	}, texts...)
}

// withStored is withParsed for one stored version.
func (op *operation) withStored(s *state, v *Version, work func(schemas.Schema) error) error {
	text, err := op.resolveStored(s, v)
	if err != nil {
		return err
	}
	return op.withParsed(func(parsed []schemas.Schema) error { return work(parsed[0]) }, text)
}

func storedFault(v *Version, err error) error {
	if statusOf(err) == http.StatusForbidden {
		return err
	}
	return &Error{Code: CodeInvalidSchema, Message: fmt.Sprintf("The stored version %d of subject %q cannot be parsed: %v", v.Number, v.Subject, err)}
}

// Parse returns a version's schema. It needs the right to read everything that
// the version refers to, and waits if other parses fill Options.MaxParseMemory.
func (c Caller) Parse(v *Version) (schema schemas.Schema, err error) {
	err = c.begin(context.Background()).withStored(c.state(), v, func(parsed schemas.Schema) error {
		schema = parsed
		return nil
	})
	return schema, err
}

// Render returns a version's text for a format= query. A format that does not
// apply to its type gives the stored text.
func (c Caller) Render(v *Version, format string) (text string, err error) {
	if format == "" {
		return v.Text, nil
	}
	err = c.begin(context.Background()).withStored(c.state(), v, func(schema schemas.Schema) error {
		rendered, err := schema.Render(format)
		if err != nil {
			return storedFault(v, err)
		}
		text = cmp.Or(rendered, v.Text)
		return nil
	})
	return text, err
}
