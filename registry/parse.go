package registry

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"weak"

	"github.com/kanon/kanon/internal/format/formats"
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

// resolver gathers the schemas that references lead to.
type resolver struct {
	caller Caller
	state  *state
	// sources holds nil for a version while its own references are followed.
	sources map[*Version]*schemas.Source
	reached []*Version
}

func (c Caller) resolver(s *state) *resolver { return &resolver{caller: c, state: s} }

// source follows a definition's references, to soft-deleted versions too. The
// caller needs the right to read all that they reach.
func (r *resolver) source(context string, d *Definition) (schemas.Source, error) {
	source := schemas.Source{Text: d.Text}
	for _, reference := range d.References {
		target, err := r.target(context, reference)
		if err != nil {
			return source, err
		}
		if err := r.visit(target); err != nil {
			return source, err
		}
		source.References = append(source.References, schemas.Reference{
			Name: reference.Name, Subject: target.Subject, Version: target.Number, Source: r.sources[target],
		})
	}
	return source, nil
}

func (r *resolver) target(context string, reference Reference) (*Version, error) {
	subject := reference.target(context)
	if err := r.caller.require(Read, subject); err != nil {
		return nil, err
	}
	if target := r.state.version(subject, reference.Version); target != nil {
		return target, nil
	}
	return nil, fail(CodeInvalidSchema, "Invalid schema: the reference %q names version %d of subject %q, which does not exist.", reference.Name, reference.Version, subject)
}

func (r *resolver) visit(v *Version) error {
	if source, seen := r.sources[v]; seen {
		if source == nil {
			return fail(CodeInvalidSchema, "Invalid schema: version %d of subject %q refers to itself.", v.Number, v.Subject)
		}
		return nil
	}
	if limit := r.caller.registry.options.Limits.References; len(r.reached) == limit {
		return fail(CodeInvalidSchema, "Invalid schema: its references reach more than the limit of %d schemas (max-references).", limit)
	}
	if r.sources == nil {
		r.sources = map[*Version]*schemas.Source{}
	}
	r.sources[v], r.reached = nil, append(r.reached, v)
	source, err := r.source(v.context, &v.Definition)
	r.sources[v] = &source
	return err
}

func formatOf(schemaType schemas.Type) (formats.Format, error) {
	format, err := formats.For(schemaType)
	if err != nil {
		return format, fail(CodeInvalidSchema, "Invalid schema type: %v.", err)
	}
	return format, nil
}

// Parse returns a version's schema. It needs the right to read everything that
// the version refers to.
func (c Caller) Parse(v *Version) (schemas.Schema, error) { return c.parse(c.state(), v) }

func (c Caller) parse(s *state, v *Version) (schemas.Schema, error) {
	source, err := c.resolver(s).source(v.context, &v.Definition)
	if err != nil {
		return nil, storedFault(v, err)
	}
	if known := v.parsed.Load(); known != nil {
		if schema := known.schema.Value(); schema != nil {
			return *schema, nil
		}
	}
	format, err := formatOf(v.Type)
	if err != nil {
		return nil, storedFault(v, err)
	}
	// Lowering a limit must not lock out what was stored under the default.
	limits, defaults := c.registry.options.Limits, schemas.Limits{}.WithDefaults()
	limits.SchemaDepth = max(limits.SchemaDepth, defaults.SchemaDepth)
	schema, err := format.Parse(source, schemas.ParseOptions{Lenient: true, Limits: limits})
	if err != nil {
		return nil, storedFault(v, err)
	}
	v.parsed.Store(&parsedContent{identityOf(schema), weak.Make(&schema)})
	return schema, nil
}

func storedFault(v *Version, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == CodeForbidden {
		return err
	}
	return &Error{Code: CodeInvalidSchema, Message: fmt.Sprintf("The stored version %d of subject %q cannot be parsed: %v", v.Number, v.Subject, err)}
}

// storedIdentity reports false for a version that does not parse.
func (c Caller) storedIdentity(s *state, v *Version) (identity, bool) {
	if v.parsed.Load() == nil {
		if _, err := c.parse(s, v); err != nil {
			return identity{}, false
		}
	}
	return v.parsed.Load().identity, true
}

// Render returns a version's text for a format= query. A format that does not
// apply to its type gives the stored text.
func (c Caller) Render(v *Version, format string) (string, error) {
	if format == "" {
		return v.Text, nil
	}
	schema, err := c.Parse(v)
	if err != nil {
		return "", err
	}
	text, err := schema.Render(format)
	if err != nil {
		return "", storedFault(v, err)
	}
	if text == "" {
		return v.Text, nil
	}
	return text, nil
}
