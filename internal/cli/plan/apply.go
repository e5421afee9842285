package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/kanon/kanon/internal/base/atomicfile"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas"
)

// The layouts of saved plans. A plan has the lowest that holds its changes, so that
// an earlier Kanon applies what it can apply whole, and refuses the rest.
const (
	// schemasFormat has schemas and levels.
	schemasFormat = 1
	// termsFormat adds metadata, rules, the other settings and readers.
	termsFormat = 2
)

func (p *Plan) chooseFormat() {
	p.Format = schemasFormat
	hasTerms := func(s *Step) bool {
		return len(s.Config) > 0 || s.Strict != nil || s.Metadata != nil || s.RuleSet != nil
	}
	if len(p.Readers) > 0 || slices.ContainsFunc(p.Steps, hasTerms) {
		p.Format = termsFormat
	}
}

// ErrStale means that a plan no longer fits its registry.
var ErrStale = errors.New("the registry has changed since the plan was made, and nothing was applied; plan again")

// Save writes the plan to a file, which is all that applying it needs.
func (p *Plan) Save(path string) error {
	return atomicfile.Write(path, 0o666, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(p)
	})
}

// Load reads a saved plan.
func Load(path string) (*Plan, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	p := &Plan{}
	if err := json.Unmarshal([]byte(text), p); err != nil {
		return nil, fmt.Errorf("%s is neither a folder nor a saved plan: %w", path, err)
	}
	if p.Format > termsFormat {
		return nil, fmt.Errorf("%s was saved by a later version of Kanon", path)
	}
	if p.Format < schemasFormat || slices.Contains(p.Steps, nil) || slices.Contains(p.Readers, nil) {
		return nil, fmt.Errorf("%s is neither a folder nor a saved plan", path)
	}
	return p, nil
}

// Atomic reports whether the registry makes all of the plan's changes or none. A Kanon
// that gives no basis is too old to take more than schemas and levels at once.
func (p *Plan) Atomic() bool {
	return p.Revision != nil && (len(p.Basis) > 0 || p.Format == schemasFormat)
}

// Apply makes the changes and then declares the readers. It returns a result for each
// change that was made, even with an error.
func (p *Plan) Apply(ctx context.Context, client *remote.Client) ([]kanonapi.Result, error) {
	switch {
	case p.Registry != client.String():
		return nil, fmt.Errorf("the plan was made for the registry at %s, not %s", p.Registry, client)
	case slices.ContainsFunc(p.Warnings, func(w Warning) bool { return w.Fails }):
		return nil, errors.New("the plan has warnings that it was told to fail on, and nothing was applied")
	case !p.Compatible:
		return nil, errors.New("the plan has changes that are incompatible or would be refused, and nothing was applied")
	}
	results, err := p.applyChanges(ctx, client)
	if err != nil {
		return results, err
	}
	return results, p.declareReaders(ctx, client)
}

func (p *Plan) applyChanges(ctx context.Context, client *remote.Client) ([]kanonapi.Result, error) {
	switch {
	case len(p.Changes()) == 0:
		return nil, nil
	case !p.Atomic():
		return p.applyInSteps(ctx, client)
	}
	results, err := client.Apply(ctx, kanonapi.ApplyRequest{Basis: p.Basis, Revision: p.Revision, Changes: changesOf(p.Changes())})
	if remote.Code(err) == kanonapi.CodeRegistryChanged {
		return nil, ErrStale
	} else if remote.Status(err)/100 == 4 {
		return nil, fmt.Errorf("nothing was applied: %w", err)
	}
	return results, err
}

func (p *Plan) applyInSteps(ctx context.Context, client *remote.Client) ([]kanonapi.Result, error) {
	err := remote.Each(ctx, p.Steps, func(ctx context.Context, step *Step) error {
		numbers, err := client.Numbers(ctx, step.Subject, false)
		if err == nil && slices.Max(append(numbers, 0)) != step.Latest {
			return ErrStale
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	changes := p.Changes()
	var results []kanonapi.Result
	for _, step := range changes {
		result, err := applyStep(ctx, client, step.Change, results)
		if err != nil {
			return results, fmt.Errorf("stopped at %q after %d of %d changes, which stay in place: %w", step.Subject, len(results), len(changes), err)
		}
		results = append(results, result)
	}
	return results, nil
}

func applyStep(ctx context.Context, client *remote.Client, change kanonapi.Change, earlier []kanonapi.Result) (result kanonapi.Result, err error) {
	result.Subject = change.Subject
	err = applySettings(ctx, client, change)
	if err != nil || change.Schema == "" {
		return result, err
	}
	v := remote.Version{
		Subject: change.Subject, SchemaType: schemas.Type(change.SchemaType), Schema: change.Schema,
		References: slices.Clone(change.References), Metadata: change.Metadata, RuleSet: change.RuleSet,
	}
	// Not every registry takes "latest" in a reference.
	for i, reference := range v.References {
		for _, made := range earlier {
			if v.Target(reference) == (remote.Key{Subject: subjectname.Clean(made.Subject), Version: remote.Latest}) {
				v.References[i].Version = made.Version
			}
		}
	}
	if result.ID, err = client.Register(ctx, v, false); err == nil {
		result.Version, err = client.NumberOf(ctx, change.Subject, result.ID)
	}
	if err != nil {
		return result, err
	}
	return result, requireTermsStored(ctx, client, change, result.Version)
}

func applySettings(ctx context.Context, client *remote.Client, change kanonapi.Change) error {
	if change.Strict != nil {
		if err := client.SetStrict(ctx, change.Subject, *change.Strict); err != nil {
			return err
		}
	}
	config := remote.Config{}
	maps.Copy(config, change.Config)
	if change.Level != "" {
		config[remote.LevelKey] = change.Level
	}
	if len(config) == 0 {
		return nil
	}
	err := client.SetConfig(ctx, change.Subject, config)
	if err != nil || len(change.Config) == 0 {
		return err
	}
	// Some registries answer with success, and drop the settings that they do not know.
	kept, err := client.Config(ctx, change.Subject)
	for _, key := range slices.Sorted(maps.Keys(change.Config)) {
		if err == nil && change.Config[key] != nil && kept[key] == nil {
			return fmt.Errorf("the registry did not store the setting %s", manifestName(key))
		}
	}
	return err
}

// requireTermsStored fails if a registry took a schema and dropped its metadata or
// rules, as Confluent's free edition does with rules.
func requireTermsStored(ctx context.Context, client *remote.Client, change kanonapi.Change, number int) error {
	sent := termsOf(change.Metadata, change.RuleSet)
	if sent == (terms{}) {
		return nil
	}
	v, err := client.Version(ctx, remote.Key{Subject: change.Subject, Version: number})
	if err == nil && (sent.Metadata != nil && v.Metadata == nil || sent.Rules != nil && v.RuleSet == nil) {
		return fmt.Errorf("the registry stored the schema as version %d without its metadata or rules", number)
	}
	return err
}
