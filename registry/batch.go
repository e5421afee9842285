package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
)

// Change is one step of a batch: it sets the subject's level if one is given,
// and then registers the schema if it has a text.
type Change struct {
	Request
	Level compat.Level
}

// ApplyChanges makes all the changes or none; each sees those before it. It
// returns the version that holds each change's schema, or nil for one without.
// A revision, if given, must still be the registry's.
func (c Caller) ApplyChanges(ctx context.Context, revision *int64, changes []Change) ([]*Version, error) {
	return c.applyIf(ctx, func(s *state) error { return s.requireRevision(revision) }, changes)
}

// ApplyPlan is ApplyChanges for changes that were planned with DryRun. It refuses
// if a subject in the basis has changed since, and ignores all other writes.
func (c Caller) ApplyPlan(ctx context.Context, basis Basis, changes []Change) ([]*Version, error) {
	return c.applyIf(ctx, func(s *state) error { return c.requireBasis(s, basis) }, changes)
}

func (c Caller) applyIf(ctx context.Context, precondition func(*state) error, changes []Change) ([]*Version, error) {
	op := c.begin(ctx)
	proposals := make([]*proposal, len(changes))
	for i, change := range changes {
		p, err := op.propose(change.Request)
		if err != nil {
			return nil, inChange(change, err)
		}
		proposals[i] = p
	}
	results := make([]*Version, len(changes))
	err := op.write(func(s *state) (all []entry, err error) {
		if err := precondition(s); err != nil {
			return nil, err
		}
		s = c.registry.fork(s)
		for i, change := range changes {
			version, entries, err := proposals[i].stageChange(s, change.Level)
			if err != nil {
				return nil, inChange(change, err)
			}
			results[i], all = version, append(all, entries...)
		}
		return all, nil
	})
	return results, explained(ctx, err)
}

// stageChange decides one change and applies it to s, which must be a fork.
func (p *proposal) stageChange(s *state, level compat.Level) (v *Version, entries []entry, err error) {
	if level != "" {
		entries, err = p.setLevel(s, level)
		if err != nil && p.dryRun != nil {
			p.dryRun.refusedLevel = level
		}
		if p.obstacle(err) != nil {
			return nil, nil, err
		}
		s.stage(entries)
	}
	if p.Text == "" {
		return nil, entries, nil
	}
	v, added, err := p.register(s, &Registration{})
	s.stage(added)
	return v, append(entries, added...), err
}

func (p *proposal) setLevel(s *state, level compat.Level) ([]entry, error) {
	if err := validateSubject(p.Subject); err != nil {
		return nil, err
	}
	patch := map[string]json.RawMessage{"compatibilityLevel": jsontree.AppendAny(nil, level)}
	_, entries, err := p.updateConfig(s, s.dealias(subjectname.Clean(p.Subject)), patch)
	return entries, err
}

func inChange(change Change, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Verdict == nil {
		return &Error{Code: refusal.Code, Message: fmt.Sprintf("Subject %q: %s", change.Subject, refusal.Message)}
	}
	return err
}
