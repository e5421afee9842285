package records

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// choice is the schema that a topic is written with.
type choice struct {
	subject    string
	registered *Schema
	// local is the Go type's schema, or nil. target is registered, parsed; it is
	// local itself if the two are the same schema.
	local, target schemas.Schema
	codec         schemas.Codec
}

// head names the schema by GUID in a header, or where its ID is unknown.
func (c choice) head(inHeader bool) ([]byte, error) {
	if inHeader || c.registered.ID == 0 && c.registered.GUID != "" {
		return headOfGUID(c.registered.GUID)
	}
	return headOfID(c.registered.ID), nil
}

// publishes reports whether the local schema is registered or looked up, as
// opposed to one being chosen in the registry.
func (l *Local) publishes() bool {
	return l.Settings.Choice == binding.Register || l.Settings.Choice == binding.Lookup
}

func (l *Local) choose(ctx context.Context, topic string, checker compat.Checker) (choice, error) {
	local, name, err := l.Load(ctx)
	if err != nil {
		return choice{}, err
	}
	c := choice{local: local}
	c.subject, err = l.subject(ctx, topic, name)
	// A schema that is named by ID or GUID can do without a subject.
	fixed := l.Settings.Choice == binding.ByID || l.Settings.Choice == binding.ByGUID
	if Transient(err) || err != nil && !fixed {
		return c, err
	}
	if c.registered, err = l.find(ctx, c.subject, local); err != nil {
		return c, err
	}
	if c.target, err = l.Parse(c.registered); err != nil {
		return c, err
	}
	if local != nil && l.same(local, c.target) {
		c.target = local
	} else if local != nil && !l.publishes() && !l.Settings.SkipCheck {
		err = checkReads(checker, c.registered, c.target, local)
		if err != nil && l.fallback != nil && checkReads(checker, c.registered, c.target, l.fallback) == nil {
			err = nil
		}
	}
	if err != nil {
		return c, err
	}
	if c.codec, err = l.codecIn(c.target, local); err != nil {
		return c, Markf(ErrIncompatible, "cannot write with %s: %w", c.registered, err)
	}
	if c.subject == "" {
		// Only now is the record name known that the strategy may have lacked.
		c.subject, err = l.subject(ctx, topic, c.codec.Name())
	}
	if !l.Settings.InSubject {
		return c, nil
	}
	if err == nil {
		c.registered, err = l.versionIn(ctx, c.subject, c.registered)
	}
	return c, err
}

// codecIn returns the target's codec for the local message.
func (l *Local) codecIn(target, local schemas.Schema) (schemas.Codec, error) {
	if l.bound.Message == "" && local != nil && local != target {
		// The local schema's first message may stand elsewhere in the target.
		if first, err := local.Codec(""); err == nil {
			if namesake, err := target.Codec(first.Name()); err == nil {
				return namesake, nil
			}
		}
	}
	return target.Codec(l.bound.Message)
}

func checkReads(checker compat.Checker, registered *Schema, reader, writer schemas.Schema) error {
	findings, err := checker.Compare(compat.Comparison{Reader: reader, Writer: writer, Direction: compat.NewReadsOld})
	if err != nil {
		return fmt.Errorf("comparing the local schema with %s: %w", registered, err)
	}
	if len(findings) > 0 {
		return Markf(ErrIncompatible, "%s cannot read what the local schema writes: %s (%s)", registered, findings[0].Message, findings[0].Rule)
	}
	return nil
}

func (l *Local) find(ctx context.Context, subject string, local schemas.Schema) (*Schema, error) {
	switch l.Settings.Choice {
	case binding.ByID:
		return l.Registry.SchemaOf(ctx, Name{ID: l.Settings.ID}, l.config.Hint(subject))
	case binding.ByGUID:
		return l.byGUID(ctx, subject)
	case binding.ByVersion:
		return l.byVersion(ctx, subject)
	case binding.Latest, binding.ByMetadata:
		return l.Registry.Latest(ctx, subject, l.Settings.WithMetadata)
	default:
		return l.publishEither(ctx, subject, local)
	}
}

// byGUID also finds the schema's ID, which a prefix needs for older readers.
func (l *Local) byGUID(ctx context.Context, subject string) (*Schema, error) {
	if _, err := headOfGUID(l.Settings.GUID); err != nil {
		return nil, err
	}
	registered, err := l.Registry.SchemaOf(ctx, Name{GUID: l.Settings.GUID}, l.config.Hint(subject))
	if err != nil || registered.ID != 0 || l.Settings.IDInHeader {
		return registered, err
	}
	context := subjectname.Context(l.config.Qualify(subject))
	id, err := l.Registry.IDOf(ctx, l.Settings.GUID, context)
	if err != nil || id == 0 {
		return registered, err
	}
	return l.Registry.SchemaOf(ctx, Name{ID: id}, l.config.Whole(context))
}

func (l *Local) byVersion(ctx context.Context, subject string) (*Schema, error) {
	live, err := l.Registry.Versions(ctx, subject, false)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(live, l.Settings.Version) {
		return nil, Markf(ErrNotFound, "subject %q has no version %d", subject, l.Settings.Version)
	}
	return l.Registry.Version(ctx, subject, l.Settings.Version)
}

// versionIn returns a schema as the live version of a subject that holds it.
func (l *Local) versionIn(ctx context.Context, subject string, schema *Schema) (*Schema, error) {
	fromSubject := l.Settings.Choice != binding.ByID && l.Settings.Choice != binding.ByGUID
	if fromSubject && schema.Version > 0 {
		return schema, nil
	}
	version, err := l.Registry.VersionOf(ctx, subject, schema.Name, false)
	if errors.Is(err, ErrNotFound) {
		return nil, Mark(ErrNotFound, Markf(ErrNotInSubject, "%s is not registered under the subject %q", schema.Name, subject))
	} else if err != nil {
		return nil, err
	}
	return schema.as(subject, version), nil
}
