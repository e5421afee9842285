package serde

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// local is what a serializer or deserializer knows of its Go type.
type local struct {
	client   *Client
	settings binding.Settings
	format   schemas.Format
	formats  func(schemas.Type) (schemas.Format, error)
	message  string
	// schema is nil if the type has none, or if it waits for its references.
	schema   schemas.Schema
	resolved *cache[schemas.Schema]
}

func newLocal(client *Client, settings binding.Settings, bound binding.Local) (*local, error) {
	if client == nil {
		return nil, errors.New("the client is nil; make one with serde.NewClient")
	}
	l := &local{client: client, settings: settings, format: bound.Format, formats: bound.Formats, message: bound.Message}
	if settings.Schema == nil && bound.Derive != nil {
		source, err := bound.Derive()
		if err != nil {
			return nil, err
		}
		l.settings.Schema = &source
	}
	var err error
	switch source := l.settings.Schema; {
	case source == nil:
	case slices.ContainsFunc(source.References, func(r schemas.Reference) bool { return r.Source == nil && (r.Name == "" || r.Subject == "") }):
		err = errors.New("each reference of the schema needs a name and a subject")
	case slices.ContainsFunc(source.References, func(r schemas.Reference) bool { return r.Source == nil }):
		l.resolved = newCache[schemas.Schema](&client.config)
	default:
		l.schema, err = l.parse(*source)
	}
	return l, err
}

func (l *local) parse(source schemas.Source) (schemas.Schema, error) {
	schema, err := l.format.Parse(source, schemas.ParseOptions{Lenient: true, Limits: l.client.config.limits})
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	return schema, nil
}

// load returns the type's schema, which may be nil, and its record name.
func (l *local) load(ctx context.Context) (schema schemas.Schema, name string, err error) {
	if schema = l.schema; l.resolved != nil {
		if schema, err = l.resolved.load(ctx, "", forever, l.resolve); err != nil {
			return nil, "", err
		}
	}
	if schema == nil || l.settings.Name != "" {
		return schema, cmp.Or(l.settings.Name, l.message), nil
	}
	codec, err := schema.Codec(l.message)
	if err != nil {
		return nil, "", err
	}
	return schema, codec.Name(), nil
}

func (l *local) resolve(ctx context.Context) (schemas.Schema, error) {
	source := schemas.Source{Text: l.settings.Schema.Text, References: slices.Clone(l.settings.Schema.References)}
	resolver := newResolver(l.client)
	for i, r := range source.References {
		if r.Source != nil {
			continue
		}
		var err error
		if source.References[i], err = resolver.reference(ctx, "", Reference{r.Name, r.Subject, r.Version}); err != nil {
			return nil, err
		}
	}
	return l.parse(source)
}

// follows reports whether the schema in use is a subject's latest.
func (l *local) follows() bool {
	return l.settings.Choice == binding.Latest || l.settings.Choice == binding.ByMetadata
}

// use parses a registered schema, unless its rules forbid using it.
func (l *local) use(registered *Registered) (schemas.Schema, error) {
	if err := registered.refuseRules(l.settings.IgnoreRules); err != nil {
		return nil, err
	}
	return l.parseRegistered(registered)
}

func (l *local) parseRegistered(registered *Registered) (schemas.Schema, error) {
	if l.formats == nil {
		return registered.Parse(l.format)
	}
	format, err := l.formats(registered.Type)
	if err != nil {
		return nil, err
	}
	return registered.Parse(format)
}
