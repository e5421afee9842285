package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/references"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// Local is the program's own side of the path: its settings, and the schema of
// its Go type if that has one.
type Local struct {
	Registry Registry
	Settings binding.Settings

	config Config
	bound  binding.Local
	// schema is nil if the type has none, or if it waits for its references.
	schema   schemas.Schema
	resolved *Cache[schemas.Schema]
	// fallback is the derived schema for registries that refuse it, or nil.
	fallback schemas.Schema
}

// NewLocal parses the local schema, unless that needs references from the registry.
func NewLocal(registry Registry, settings binding.Settings, bound binding.Local) (*Local, error) {
	l := &Local{Registry: registry, Settings: settings, config: registry.Config(), bound: bound}
	if settings.Schema == nil && bound.Derive != nil {
		source, err := bound.Derive()
		if err != nil {
			return nil, err
		}
		l.Settings.Schema = &source
	}
	var err error
	switch source := l.Settings.Schema; {
	case source == nil:
	case slices.ContainsFunc(source.References, func(r schemas.Reference) bool { return r.Source == nil && (r.Name == "" || r.Subject == "") }):
		err = errors.New("each reference of the schema needs a name and a subject")
	case slices.ContainsFunc(source.References, func(r schemas.Reference) bool { return r.Source == nil }):
		l.resolved = NewCache[schemas.Schema](l.config)
	default:
		l.schema, err = l.parse(*source)
	}
	if err == nil && settings.Schema == nil && bound.Fallback != nil {
		l.fallback, err = l.parse(bound.Fallback())
	}
	return l, err
}

// Format returns the format of the local schema. It is nil if any format will do.
func (l *Local) Format() schemas.Format { return l.bound.Format }

// Parsed returns the local schema, or nil if there is none or it needs the registry.
func (l *Local) Parsed() schemas.Schema { return l.schema }

func (l *Local) parse(source schemas.Source) (schemas.Schema, error) {
	schema, err := l.bound.Format.Parse(source, schemas.ParseOptions{Lenient: true, Limits: l.config.Limits})
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	return schema, nil
}

// Load returns the local schema, which may be nil, and its record name.
func (l *Local) Load(ctx context.Context) (schema schemas.Schema, name string, err error) {
	schema = l.schema
	if l.resolved != nil {
		schema, err = l.resolved.Load(ctx, "", Forever, l.resolve)
		if err != nil {
			return nil, "", err
		}
	}
	if schema == nil || l.Settings.Name != "" {
		return schema, cmp.Or(l.Settings.Name, l.bound.Message), nil
	}
	codec, err := schema.Codec(l.bound.Message)
	if err != nil {
		return nil, "", err
	}
	return schema, codec.Name(), nil
}

func (l *Local) resolve(ctx context.Context) (schemas.Schema, error) {
	root := references.Schema{Text: l.Settings.Schema.Text, References: registeredAs(*l.Settings.Schema)}
	source, _, err := Resolve(ctx, l.Registry, root)
	if err != nil {
		return nil, err
	}
	return l.parse(source)
}

// Resolve fetches everything that a schema refers to. It also returns the qualified
// subjects that it asked for, and those that answered in their place.
func Resolve(ctx context.Context, registry Registry, root references.Schema) (source schemas.Source, reached []string, err error) {
	config := registry.Config()
	root.Subject = config.Qualify(root.Subject)
	source, err = references.Resolve(root, config.Limits.References, func(subject string, version int) (references.Schema, error) {
		found, err := registry.Reference(ctx, config.Spell(subject), version)
		if errors.Is(err, ErrNotFound) {
			err = fmt.Errorf("a reference is missing: %w", err)
		}
		reached = append(reached, subject, subjectname.Clean(cmp.Or(found.Subject, subject)))
		return found, err
	})
	return source, slices.Compact(reached), err
}

// registeredAs returns a schema's own references as a registry states them.
func registeredAs(source schemas.Source) []contract.Reference {
	var list []contract.Reference
	for _, r := range source.References {
		list = append(list, contract.Reference{Name: r.Name, Subject: r.Subject, Version: r.Version})
	}
	return list
}

// Follows reports whether the schema in use is a subject's latest.
func (l *Local) Follows() bool {
	return l.Settings.Choice == binding.Latest || l.Settings.Choice == binding.ByMetadata
}

// Parse reads a registered schema, which must have the local format if there is one.
func (l *Local) Parse(registered *Schema) (schemas.Schema, error) {
	if l.bound.Formats == nil {
		return registered.ParseAs(l.bound.Format)
	}
	format, err := l.bound.Formats(registered.Type)
	if err != nil {
		return nil, err
	}
	return registered.Parse(format)
}

// subject names the subject of a topic's records that have this record name.
func (l *Local) subject(ctx context.Context, topic, record string) (string, error) {
	settings := &l.Settings
	if settings.Cluster != "" && topic != "" {
		subject, err := l.Registry.Associated(ctx, settings.Cluster, topic, settings.Key)
		if subject != "" || err != nil {
			return subject, err
		}
	}
	strategy := settings.Strategy
	if strategy == nil {
		strategy = TopicName
	}
	subject, err := strategy(topic, record, settings.Key)
	if subject == "" && err == nil {
		err = fmt.Errorf("the subject strategy gave no subject for topic %q", topic)
	}
	return subject, err
}

// Contract returns a version in the form that rules are compiled for.
func (s *Schema) Contract(schema schemas.Schema, codec schemas.Codec) rules.Contract {
	return rules.Contract{Schema: schema, Codec: codec, Metadata: s.Metadata, RuleSet: s.RuleSet}
}
