package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kanon/kanon/internal/base/atomicfile"
	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas"
)

// planFormat is the layout of the plans that this version writes and reads.
const planFormat = 1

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
	if p.Format > planFormat {
		return nil, fmt.Errorf("%s was saved by a later version of Kanon", path)
	}
	if p.Format != planFormat || slices.Contains(p.Steps, nil) {
		return nil, fmt.Errorf("%s is neither a folder nor a saved plan", path)
	}
	return p, nil
}

// Atomic reports whether the registry makes all of the plan's changes or none.
func (p *Plan) Atomic() bool { return p.Revision != nil }

// Apply makes the changes, and returns a result for each that was made, even
// with an error.
func (p *Plan) Apply(ctx context.Context, client *remote.Client) ([]kanonapi.Result, error) {
	switch {
	case p.Registry != client.String():
		return nil, fmt.Errorf("the plan was made for the registry at %s, not %s", p.Registry, client)
	case !p.Compatible:
		return nil, errors.New("the plan has changes that are incompatible or would be refused, and nothing was applied")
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
	if change.Level != "" {
		err = client.SetConfig(ctx, change.Subject, remote.Config{remote.LevelKey: change.Level})
	}
	if err != nil || change.Schema == "" {
		return result, err
	}
	v := remote.Version{Subject: change.Subject, SchemaType: schemas.Type(change.SchemaType), Schema: change.Schema, References: slices.Clone(change.References)}
	// Not every registry takes "latest" in a reference.
	for i, reference := range v.References {
		for _, made := range earlier {
			if v.Target(reference) == (remote.Key{Subject: made.Subject, Version: remote.Latest}) {
				v.References[i].Version = made.Version
			}
		}
	}
	if result.ID, err = client.Register(ctx, v, false); err == nil {
		result.Version, err = client.NumberOf(ctx, change.Subject, result.ID)
	}
	return result, err
}
