package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
)

// Change is one step of a batch: it sets those of the subject's settings that are
// given, and then registers the schema if it has a text.
type Change struct {
	Request
	Level compat.Level
	// Config holds members for the subject's own config, by their names in JSON. A nil
	// value clears a setting.
	Config map[string]any
	// Strict, if it is not nil, says whether the subject refuses hazards.
	Strict *bool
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
			version, entries, err := proposals[i].stageChange(s, change)
			if err != nil {
				return nil, inChange(change, err)
			}
			results[i], all = version, appendChange(all, entries)
		}
		return all, nil
	})
	return results, explained(ctx, err)
}

// stageChange decides one change and applies it to s, which must be a fork.
func (p *proposal) stageChange(s *state, change Change) (v *Version, entries []entry, err error) {
	if change.Level != "" || len(change.Config) > 0 {
		entries, err = p.configure(s, change)
		if err != nil && p.dryRun != nil {
			p.dryRun.refusedLevel = change.Level
		}
		if p.obstacle(err) != nil {
			return nil, nil, err
		}
		s.stage(entries)
	}
	if change.Strict != nil {
		listed, err := p.setStrict(s, p.Subject, *change.Strict)
		if p.obstacle(err) != nil {
			return nil, nil, err
		}
		s.stage(listed)
		entries = append(entries, listed...)
	}
	if p.Text == "" {
		return nil, entries, nil
	}
	v, added, err := p.register(s, &Registration{})
	s.stage(added)
	return v, append(entries, added...), err
}

// configure changes the config of the subject that a change's name stands for. A
// change of the alias itself goes to the name.
func (p *proposal) configure(s *state, change Change) ([]entry, error) {
	if err := validateSubject(p.Subject); err != nil {
		return nil, err
	}
	patch := map[string]json.RawMessage{}
	for name, value := range change.Config {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, fail(CodeInvalidLevel, "Invalid config: %v.", err)
		}
		patch[name] = encoded
	}
	if change.Level != "" {
		patch["compatibilityLevel"] = jsontree.AppendAny(nil, change.Level)
	}
	subject := subjectname.Clean(p.Subject)
	if patch["alias"] == nil {
		subject = s.dealias(subject)
	}
	_, entries, err := p.updateConfig(s, subject, patch)
	return entries, err
}

// appendChange adds one change's entries to a batch. An entry for strictness lists
// all strict subjects, so a batch keeps only its last.
func appendChange(batch, entries []entry) []entry {
	listsStrict := func(e entry) bool { return e.key.kind == strictSubjects.kind }
	if slices.ContainsFunc(entries, listsStrict) {
		batch = slices.DeleteFunc(batch, listsStrict)
	}
	return append(batch, entries...)
}

func inChange(change Change, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Verdict == nil {
		return &Error{Code: refusal.Code, Message: fmt.Sprintf("Subject %q: %s", change.Subject, refusal.Message)}
	}
	return err
}
