package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
)

// Assumptions let a dry run ask "what if". The zero value asks what ApplyChanges
// would really do.
type Assumptions struct {
	// Level, Policy and Strict, where they are set, replace each subject's own.
	Level  compat.Level
	Policy compat.Policy
	Strict *bool
	// AsNew judges a schema as a new version even if its subject holds it already.
	AsNew bool
	// Unregistered holds schemas that are in no subject, such as files beside the one
	// being checked. A reference with an empty subject and the version n names the
	// nth of them, counted from 1.
	Unregistered []Definition
}

// Prediction is what a batch of changes would come to.
type Prediction struct {
	// Outcomes has one element for each change.
	Outcomes []Outcome
	// Basis covers the subjects that the changes name or refer to. It is for ApplyPlan.
	Basis Basis
	// Refusal is set if the batch is too large to be written at once.
	Refusal *Error
}

// Outcome is what one change would come to.
type Outcome struct {
	// Subject is the one that would change, after its alias.
	Subject string
	// Version holds the schema with the metadata and rules that it would get. It is
	// nil if the change has no schema or an invalid one. A new version's ID is only
	// what it would be if nothing else were written first.
	Version *Version
	// Held says that the subject has that version already.
	Held bool
	// Verdict is the check of a new version. It has not been explained yet.
	Verdict *Verdict
	// Refusals lists what else would stop the change, such as a missing right, a mode
	// or an invalid schema.
	Refusals []*Error
}

// dryRun is what an operation needs to predict a write. Its methods take a nil
// receiver, which stands for a real write.
type dryRun struct {
	Assumptions
	// refusedLevel is a level that the current change could not set. Its schema is
	// judged under that level all the same.
	refusedLevel compat.Level
	refusals     []*Error
}

// DryRun runs the decision of ApplyChanges and writes nothing. It needs only the
// Read right. Where a real write stops at the first refusal, a dry run notes it
// and goes on as if it were lifted, so that one run shows all that is in the way.
func (c Caller) DryRun(ctx context.Context, changes []Change, assumptions Assumptions) (prediction *Prediction, err error) {
	if err := assumptions.prepare(&c.registry.options); err != nil {
		return nil, err
	}
	applied := c.freshest(ctx)
	s := c.registry.fork(applied)
	prediction = &Prediction{Basis: Basis{}}
	var all []entry
	for _, change := range changes {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		subject, err := c.resolve(s, Read, change.Subject)
		if err != nil {
			return nil, inChange(change, err)
		}
		op := c.begin(ctx)
		op.dryRun = &dryRun{Assumptions: assumptions}
		outcome, entries, err := op.predict(s, change)
		if err != nil {
			return nil, err
		}
		outcome.Subject = subject
		prediction.Outcomes, all = append(prediction.Outcomes, outcome), appendChange(all, entries)

		read := []string{subjectname.Clean(change.Subject)}
		for _, reference := range change.References {
			read = append(read, subjectname.Beside(subject, reference.Subject))
		}
		for _, name := range read {
			if prediction.Basis[name] == "" && validateSubject(name) == nil && c.allows(Read, name) {
				prediction.Basis[name] = c.registry.subjectDigest(applied, name)
			}
		}
	}
	_, size := encodeAll(all)
	if limit := c.registry.log.MaxAppendBytes(); size > limit && limit > 0 {
		prediction.Refusal, _ = errors.AsType[*Error](tooLarge(size, limit))
	}
	return prediction, nil
}

func (a *Assumptions) prepare(options *Options) (err error) {
	size := 0
	for _, d := range a.Unregistered {
		size = max(size, len(d.Text))
	}
	if err := options.requireSize(size); err != nil {
		return err
	}
	if a.Level != "" {
		if a.Level, err = parseLevel(a.Level); err != nil {
			return err
		}
	}
	a.Policy, err = parsePolicy(a.Policy)
	return err
}

// predict stages one change on s. It fails only if it could not look at the change.
func (op *operation) predict(s *state, change Change) (outcome Outcome, entries []entry, err error) {
	p, err := op.propose(change.Request)
	if err == nil {
		outcome.Version, entries, err = p.stageChange(s, change)
		outcome.Verdict = p.verdict
		outcome.Held = outcome.Version != nil && p.verdict == nil
	}
	if err == nil && len(entries) > 0 {
		err = s.requirePrimary()
	}
	if interrupted(err) {
		return outcome, nil, err
	}
	err = op.obstacle(err)
	outcome.Refusals = op.dryRun.refusals
	return outcome, entries, err
}

// obstacle takes a refusal, or nil, after which a decision could still go on. A
// real write gets it back. A dry run notes it and gets nil.
func (op *operation) obstacle(err error) error {
	refusal, ok := errors.AsType[*Error](err)
	if !ok || op.dryRun == nil {
		return err
	}
	noted := slices.ContainsFunc(op.dryRun.refusals, func(other *Error) bool { return other.Message == refusal.Message })
	if refusal.Verdict == nil && !noted {
		op.dryRun.refusals = append(op.dryRun.refusals, refusal)
	}
	return nil
}

// assume lays the assumptions over a subject's own options.
func (d *dryRun) assume(own compat.Options) compat.Options {
	if d == nil {
		return own
	}
	refused, _ := compat.ParseLevel(string(d.refusedLevel)) // An invalid level gives "".
	return kanonapi.Assumptions{Level: cmp.Or(d.Level, refused), Policy: d.Policy, Strict: d.Strict}.Over(own)
}

// unregistered returns what a reference without a subject's name stands for, or nil.
func (d *dryRun) unregistered(subject string, number int) *Version {
	_, name := subjectname.Split(subject)
	if d == nil || name != "" || number < 1 || number > len(d.Unregistered) {
		return nil
	}
	v := place(subject, number)
	v.Content = newContent(d.Unregistered[number-1])
	return v
}
