package registry

import (
	"crypto/sha256"
	"errors"
	"fmt"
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

// source follows the references of a definition in a context, to soft-deleted
// versions too, and also returns the versions that it reached. The caller needs
// the right to read all of them.
func (c Caller) source(s *state, context string, d *Definition) (source schemas.Source, reached []*Version, err error) {
	fetch := func(subject string, number int) (references.Schema, error) {
		if err := c.require(Read, subject); err != nil {
			return references.Schema{}, err
		}
		v := s.version(subject, number)
		if v == nil {
			return references.Schema{}, fail(CodeInvalidSchema, "Invalid schema: a reference names version %d of subject %q, which does not exist.", number, subject)
		}
		reached = append(reached, v)
		return references.Schema{Subject: v.Subject, Version: v.Number, Text: v.Text, References: v.References}, nil
	}
	root := references.Schema{Subject: subjectname.Whole(context), Text: d.Text, References: d.References}
	source, err = references.Resolve(root, c.registry.options.Limits.References, fetch)
	if fault, ok := errors.AsType[*references.Error](err); ok {
		err = fail(CodeInvalidSchema, "Invalid schema: %v.", fault)
	}
	return source, reached, err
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
	source, _, err := c.source(s, v.context, &v.Definition)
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
	limits.SchemaParts = 0 // which a lenient parse takes for no limit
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
