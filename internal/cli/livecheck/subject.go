// Package livecheck judges a schema against a subject of a running registry, as
// registering it there would, and explains the verdict.
package livecheck

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// ruleRegistryRefuses marks a refusal that only the registry itself gives.
const ruleRegistryRefuses = "REGISTRY_REFUSES"

// Subject is what decides whether a subject takes a schema.
type Subject struct {
	Name string
	// Options start as the subject's own.
	Options compat.Options
	// Versions holds the live versions, oldest first.
	Versions []remote.Version

	config   remote.Config
	client   *remote.Client
	resolver *remote.Resolver
}

// Load reads a subject, which need not exist, or the one that it is an alias of.
func Load(ctx context.Context, client *remote.Client, resolver *remote.Resolver, name string) (*Subject, error) {
	s := &Subject{Name: name, client: client, resolver: resolver}
	var err error
	if s.config, err = client.EffectiveConfig(ctx, name); err != nil {
		return nil, fmt.Errorf("reading the config of %q: %w", name, err)
	}
	if s.Versions, err = client.Versions(ctx, name, false); err != nil {
		return nil, err
	}
	if alias := s.config.Text("alias"); alias != "" {
		s.Name = remote.Qualify(name, alias)
		if s.config, err = client.EffectiveConfig(ctx, s.Name); err != nil {
			return nil, fmt.Errorf("reading the config of %q: %w", s.Name, err)
		}
	}
	if s.Options.Level, err = compat.ParseLevel(cmp.Or(s.config.Text(remote.LevelKey), string(compat.Backward))); err != nil {
		return nil, fmt.Errorf("in the config of %q: %w", s.Name, err)
	}
	s.Options.Policy = compat.Policy(s.config.Text("compatibilityPolicy"))
	s.Options.Normalize = s.config.Enabled("normalize")
	s.Options.Strict, err = client.Strict(ctx, s.Name)
	return s, err
}

// Latest returns the latest live version, or the zero value.
func (s *Subject) Latest() remote.Version {
	if len(s.Versions) == 0 {
		return remote.Version{}
	}
	return s.Versions[len(s.Versions)-1]
}

// Type returns the format of the latest version, or "" if there is none.
func (s *Subject) Type() schemas.Type {
	if len(s.Versions) == 0 {
		return ""
	}
	return s.Latest().Type()
}

// ParseOptions returns how the registry would parse a new schema of the subject.
func (s *Subject) ParseOptions() schemas.ParseOptions {
	return schemas.ParseOptions{Lenient: s.config["validateNewSchemas"] == false, ValidateFields: s.config.Enabled("validateFields")}
}

// Reference finds a registered schema for a reference name: the one that the
// latest version has under that name, or else the latest of the subject of that
// name. It returns nil if there is neither.
func (s *Subject) Reference(ctx context.Context, name string) (*schemas.Reference, error) {
	wanted := kanonapi.Reference{Name: name, Subject: name, Version: remote.Latest}
	for _, inherited := range s.Latest().References {
		if inherited.Name == name {
			wanted = inherited
		}
	}
	reference, err := s.Fetch(ctx, wanted)
	return reference, remote.UnlessAbsent(err)
}

// Fetch reads the schema behind one of the subject's references.
func (s *Subject) Fetch(ctx context.Context, wanted kanonapi.Reference) (*schemas.Reference, error) {
	version, err := s.client.Version(ctx, remote.Key{Subject: remote.Qualify(s.Name, wanted.Subject), Version: wanted.Version})
	if err != nil {
		return nil, err
	}
	source, err := s.resolver.Source(ctx, version)
	if err != nil {
		return nil, err
	}
	return &schemas.Reference{Name: wanted.Name, Subject: wanted.Subject, Version: version.Version, Source: source}, nil
}

// ParseRegistered parses a file whose references are all registered: the given
// ones and, if those are not enough, what Reference finds.
func (s *Subject) ParseRegistered(ctx context.Context, file *schemafile.File, given []kanonapi.Reference) (schemas.Schema, error) {
	source := schemas.Source{Text: file.Text}
	for _, wanted := range given {
		reference, err := s.Fetch(ctx, wanted)
		if err != nil {
			return nil, err
		}
		source.References = append(source.References, *reference)
	}
	if schema, err := formats.Parse(file.Type, source, s.ParseOptions()); err == nil && len(given) > 0 {
		return schema, nil
	}
	for _, name := range file.Names().Needed {
		if slices.ContainsFunc(given, func(r kanonapi.Reference) bool { return r.Name == name }) {
			continue
		}
		reference, err := s.Reference(ctx, name)
		if err != nil {
			return nil, err
		}
		if reference != nil {
			source.References = append(source.References, *reference)
		}
	}
	schema, err := formats.Parse(file.Type, source, s.ParseOptions())
	if err != nil {
		return nil, file.Locate(err)
	}
	return schema, nil
}

// Parse parses one of the subject's versions.
func (s *Subject) Parse(ctx context.Context, v remote.Version) (schemas.Schema, error) {
	schema, err := s.resolver.Parse(ctx, v)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", v.Key(), err)
	}
	return schema, nil
}

// Holder returns the newest live version that has the proposed schema already,
// or nil. Registering such a schema changes nothing and is never refused.
func (s *Subject) Holder(ctx context.Context, format schemas.Type, proposed schemas.Source) (*remote.Version, error) {
	comparison := s.sameness(format)
	for _, v := range slices.Backward(s.Versions) {
		if v.Type() != format {
			continue
		}
		source, err := s.resolver.Source(ctx, v)
		if remote.IsAbsent(err) {
			continue // A version with a dangling reference equals nothing.
		} else if err != nil {
			return nil, err
		}
		if comparison.same(source, &proposed) {
			return &v, nil
		}
	}
	// A registry may take more for equal: Karapace ignores the order of JSON keys.
	request, registrable := s.Request(format, proposed, nil)
	if !registrable || len(s.Versions) == 0 {
		return nil, nil
	}
	found, err := s.client.Lookup(ctx, request)
	if remote.Status(err)/100 == 4 || err == nil && found.Subject != s.Name {
		return nil, nil
	}
	return &found, err
}

// Explain judges a new version with those metadata properties. With none, it
// inherits the latest version's, as a registration does. It also returns the
// versions that the level and the compatibility group made it consider.
func (s *Subject) Explain(ctx context.Context, proposed schemas.Schema, properties map[string]string) (compat.Report, []compat.Version, error) {
	rivals := s.group(properties)
	if s.Options.Level == compat.None {
		rivals = nil
	} else if !s.Options.Level.Transitive() {
		rivals = rivals[max(len(rivals)-1, 0):]
	}
	var earlier []compat.Version
	for _, v := range rivals {
		schema, err := s.Parse(ctx, v)
		if err != nil {
			return compat.Report{}, nil, err
		}
		earlier = append(earlier, compat.Version{Number: v.Version, Schema: schema})
	}
	format, err := formats.For(proposed.Format().Type())
	if err != nil {
		return compat.Report{}, nil, err
	}
	report, err := compat.Explain(format.Checker, proposed, earlier, s.Options)
	return report, earlier, err
}

// group returns the versions in the compatibility group of a new version.
func (s *Subject) group(properties map[string]string) []remote.Version {
	key := s.config.Text("compatibilityGroup")
	if key == "" {
		return s.Versions
	}
	if len(properties) == 0 {
		properties = s.Latest().Properties()
	}
	value, present := s.config.Property("overrideMetadata", key)
	if !present {
		value, present = properties[key]
	}
	if !present {
		value, present = s.config.Property("defaultMetadata", key)
	}
	return slices.DeleteFunc(slices.Clone(s.Versions), func(v remote.Version) bool {
		its, has := v.Properties()[key]
		return has != present || its != value
	})
}

// Confirm asks the registry about a schema that Explain accepted under the
// subject's own options, since a registry may have rules of its own, and adds
// a refusal to the report. It does nothing for a schema with a reference
// that is not registered yet, or if the registry gives no verdict.
func (s *Subject) Confirm(ctx context.Context, proposed schemas.Schema, properties map[string]string, report *compat.Report) error {
	request, registrable := s.Request(proposed.Format().Type(), proposed.Source(), properties)
	if !report.Compatible || !registrable || len(s.Versions) == 0 {
		return nil
	}
	verdict, err := s.client.Check(ctx, request)
	if remote.Status(err)/100 == 4 || err == nil && verdict.Compatible {
		return nil
	} else if err != nil {
		return err
	}
	report.Compatible = false
	report.Findings = slices.Insert(report.Findings, 0, compat.Finding{
		Rule: ruleRegistryRefuses, Severity: compat.Error, Direction: compat.NewReadsOld,
		Message: "The registry refuses it by a rule of its own: " + strings.Join(verdict.Messages, ", "),
	})
	return nil
}

// Request returns what registers a schema, and whether each of its references is
// to a version that exists already.
func (s *Subject) Request(format schemas.Type, source schemas.Source, properties map[string]string) (request remote.Version, registrable bool) {
	request = remote.Version{Subject: s.Name, SchemaType: format, Schema: source.Text, Metadata: remote.Metadata(properties)}
	for _, reference := range source.References {
		request.References = append(request.References, kanonapi.Reference{Name: reference.Name, Subject: reference.Subject, Version: reference.Version})
	}
	return request, !slices.ContainsFunc(request.References, func(r kanonapi.Reference) bool { return r.Version < 1 })
}
