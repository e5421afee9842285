// Package livecheck tells what registering a schema in a subject of a running
// registry would come to. It asks a Kanon server for its own decision, and imitates
// that of any other registry.
package livecheck

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// Subject is what decides whether a subject takes a schema.
type Subject struct {
	Name    string
	Options compat.Options
	// Versions holds the live versions, oldest first.
	Versions []remote.Version
	// Basis says what was read. It is nil unless the registry has Kanon's dry run.
	Basis kanonapi.Basis

	config   remote.Config
	client   *remote.Client
	resolver *remote.Resolver
}

// Load reads a subject, which need not exist, or the one that it is an alias of.
func Load(ctx context.Context, client *remote.Client, resolver *remote.Resolver, name string) (*Subject, error) {
	s := &Subject{client: client, resolver: resolver}
	// This comes before all other reads, so that a write among them makes the basis stale.
	answer, err := client.DryRun(ctx, kanonapi.DryRunRequest{Given: []kanonapi.Change{{Subject: name}}})
	if err != nil {
		return nil, fmt.Errorf("reading %q: %w", name, err)
	}
	if answer != nil {
		s.Basis = answer.Basis
	}
	if s.Name, s.config, err = client.Dealias(ctx, name); err != nil {
		return nil, err
	}
	if s.Versions, err = client.Versions(ctx, name, false); err != nil {
		return nil, err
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
	source, err := s.resolver.Source(ctx, remote.Version{Subject: s.Name, References: []kanonapi.Reference{wanted}})
	if err != nil {
		return nil, err
	}
	return &source.References[0], nil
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

// Request returns what registers a schema, and whether each of its references is
// to a version that exists already.
func (s *Subject) Request(q Question) (request remote.Version, registrable bool) {
	request = remote.Version{Subject: s.Name, SchemaType: q.File.Type, Schema: q.Source.Text, Metadata: q.metadata(), RuleSet: q.RuleSet}
	for _, reference := range q.Source.References {
		request.References = append(request.References, kanonapi.Reference{Name: reference.Name, Subject: reference.Subject, Version: reference.Version})
	}
	return request, !slices.ContainsFunc(request.References, func(r kanonapi.Reference) bool { return r.Version < 1 })
}
