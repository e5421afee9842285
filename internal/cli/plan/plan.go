// Package plan treats a folder of schema files as the wanted state of a
// registry's subjects: it works out the changes, applies them, and writes such
// a folder from a registry.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/cli/livecheck"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// Action is what becomes of a subject's schema.
type Action string

// The actions.
const (
	Keep   Action = "keep"
	Create Action = "create"
	Update Action = "update"
)

// Plan holds a step for each subject of a folder, with every subject before
// those that refer to it.
type Plan struct {
	// Format is the version of this layout.
	Format   int    `json:"format"`
	Registry string `json:"registry"`
	// Revision is that of a Kanon registry when the plan was made.
	Revision *int64 `json:"revision,omitempty"`
	// Basis says what the plan read, if the registry can tell. The plan is then stale
	// only if that has changed, and not whenever the revision has.
	Basis      kanonapi.Basis `json:"basis,omitempty"`
	Compatible bool           `json:"compatible"`
	Steps      []*Step        `json:"steps"`
	// Unused lists the schema files that belong to no subject.
	Unused []string `json:"unused,omitempty"`
}

// Step is what happens to one subject.
type Step struct {
	// Change has the level if it changes, and the schema unless the action is Keep.
	kanonapi.Change
	Action Action `json:"action"`
	Path   string `json:"file"`
	// Latest is the subject's latest version before the step, or 0.
	Latest int `json:"latest,omitempty"`
	// Kept is the version that holds the file's schema already.
	Kept          int          `json:"kept,omitempty"`
	PreviousLevel compat.Level `json:"previousLevel"`
	// MovedReferences names the references that point elsewhere than in the latest version.
	MovedReferences []string       `json:"movedReferences,omitempty"`
	Report          *compat.Report `json:"report,omitempty"`

	File *schemafile.File `json:"-"`
	// Before and After are the latest and the new schema, printed alike.
	Before string `json:"-"`
	After  string `json:"-"`
	source *schemas.Source
	// needs holds the steps that make the versions to which this one refers.
	needs []*Step
}

// Changes reports whether the step writes anything.
func (s *Step) Changes() bool { return s.Action != Keep || s.Level != "" }

// Changes returns the steps that write something.
func (p *Plan) Changes() []*Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(s *Step) bool { return !s.Changes() })
}

// Make compares a folder with a registry. With strict, hazards count as
// refusals in every subject. A fault in a file is a *schemafile.Error.
func Make(ctx context.Context, client *remote.Client, dir string, strict bool) (*Plan, error) {
	f, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	p := &planner{
		folder: f, client: client, resolver: remote.NewResolver(client), strict: strict,
		plan:  &Plan{Format: planFormat, Registry: client.String(), Compatible: true, Basis: kanonapi.Basis{}},
		steps: make(map[string]*Step),
	}
	// Before all other reads, so that a write among them fails the apply.
	if p.plan.Revision, err = client.Revision(ctx); err != nil {
		return nil, err
	}
	subjects := slices.Sorted(maps.Keys(f.units))
	if err := p.preload(ctx, subjects); err != nil {
		return nil, err
	}
	for _, subject := range subjects {
		if _, err := p.step(ctx, f.units[subject]); err != nil {
			return nil, err
		}
	}
	p.plan.Unused = f.unused()
	return p.plan, p.checkWhole(ctx)
}

// checkWhole asks a Kanon server whether all the changes fit into one write.
func (p *planner) checkWhole(ctx context.Context) error {
	steps := p.plan.Changes()
	if len(p.plan.Basis) == 0 || len(steps) == 0 || !p.plan.Compatible {
		return nil
	}
	answer, err := p.client.DryRun(ctx, kanonapi.DryRunRequest{Given: changesOf(steps)})
	if answer != nil && answer.Refusal != nil {
		return fmt.Errorf("the plan cannot be applied at once, so split the folder: %s", answer.Refusal.Message)
	}
	return err
}

func changesOf(steps []*Step) (changes []kanonapi.Change) {
	for _, step := range steps {
		changes = append(changes, step.Change)
	}
	return changes
}

type planner struct {
	*folder
	client   *remote.Client
	resolver *remote.Resolver
	strict   bool

	plan   *Plan
	loaded sync.Map
	steps  map[string]*Step
	// trail holds the units whose references are being followed.
	trail []*unit
}

// preload reads the subjects several at a time, since steps are made one by one.
func (p *planner) preload(ctx context.Context, subjects []string) error {
	return remote.Each(ctx, subjects, func(ctx context.Context, name string) error {
		_, err := p.load(ctx, name)
		return err
	})
}

func (p *planner) load(ctx context.Context, name string) (*livecheck.Subject, error) {
	if known, ok := p.loaded.Load(name); ok {
		return known.(*livecheck.Subject), nil
	}
	subject, err := livecheck.Load(ctx, p.client, p.resolver, name)
	if err == nil {
		p.loaded.Store(name, subject)
	}
	return subject, err
}

func (p *planner) step(ctx context.Context, u *unit) (*Step, error) {
	if step := p.steps[u.subject]; step != nil {
		return step, nil
	}
	if start := slices.Index(p.trail, u); start >= 0 {
		var paths []string
		for _, member := range p.trail[start:] {
			paths = append(paths, member.file.Path)
		}
		return nil, schemafile.CycleError(paths, u.file.Path)
	}
	p.trail = append(p.trail, u)
	defer func() { p.trail = p.trail[:len(p.trail)-1] }()

	subject, err := p.load(ctx, u.subject)
	if err != nil {
		return nil, err
	}
	if err := u.file.Assume(subject.Type()); err != nil {
		return nil, err
	}
	step := &Step{Action: Keep, Path: u.file.Path, File: u.file, Latest: subject.Latest().Version, PreviousLevel: subject.Options.Level}
	step.Subject = subject.Name
	if u.level != "" && compat.Level(u.level) != step.PreviousLevel {
		step.Level = u.level
	}
	if step.source, err = p.resolve(ctx, u, subject); err != nil {
		return nil, err
	}
	if err := p.judge(ctx, step, subject); err != nil {
		return nil, err
	}
	p.steps[u.subject], p.plan.Steps = step, append(p.plan.Steps, step)
	return step, nil
}

// resolve returns a unit's text with the references that the manifest gives
// and, unless those are enough, the ones that its text needs.
func (p *planner) resolve(ctx context.Context, u *unit, subject *livecheck.Subject) (*schemas.Source, error) {
	source := &schemas.Source{Text: u.file.Text}
	for _, l := range u.links {
		reference, err := p.follow(ctx, u, subject, l)
		if err != nil {
			return nil, err
		}
		source.References = append(source.References, *reference)
	}
	if len(u.links) > 0 {
		if _, err := formats.Parse(u.file.Type, *source, schemas.ParseOptions{Lenient: true}); err == nil {
			return source, nil
		}
	}
	for _, name := range u.file.Names().Needed {
		if slices.ContainsFunc(u.links, func(l link) bool { return l.Name == name }) {
			continue
		}
		reference, err := p.discover(ctx, u, subject, name)
		if err != nil {
			return nil, err
		}
		if reference != nil {
			source.References = append(source.References, *reference)
		}
	}
	return source, nil
}

func (p *planner) follow(ctx context.Context, u *unit, subject *livecheck.Subject, l link) (*schemas.Reference, error) {
	target := p.units[subjectname.In(subjectname.Context(u.subject), l.Subject)]
	if target != nil && target != u && l.Version == 0 {
		return p.refer(ctx, l.Name, l.Subject, target)
	}
	reference, err := subject.Fetch(ctx, kanonapi.Reference{Name: l.Name, Subject: l.Subject, Version: cmp.Or(l.Version, remote.Latest)})
	if remote.IsAbsent(err) {
		return nil, &schemafile.Error{Path: u.file.Path, Message: fmt.Sprintf("its reference %q: %v", l.Name, err)}
	}
	return reference, err
}

func (p *planner) discover(ctx context.Context, u *unit, subject *livecheck.Subject, name string) (*schemas.Reference, error) {
	target, err := p.provider(u, name)
	if err != nil {
		return nil, err
	}
	if target == nil {
		return subject.Reference(ctx, name)
	}
	_, inContext := subjectname.Split(target.subject)
	return p.refer(ctx, name, inContext, target)
}

// refer points at the version that will hold a unit's file. If that version is
// yet to be made, it is the latest by the time the referrer is registered.
func (p *planner) refer(ctx context.Context, name, subject string, target *unit) (*schemas.Reference, error) {
	step, err := p.step(ctx, target)
	if err != nil {
		return nil, err
	}
	return &schemas.Reference{Name: name, Subject: subject, Version: cmp.Or(step.Kept, remote.Latest), Source: step.source}, nil
}

// judge fills in what the registry would do with a step's file.
func (p *planner) judge(ctx context.Context, step *Step, subject *livecheck.Subject) error {
	step.needs = p.needs(step)
	question := livecheck.Question{File: step.File, Source: *step.source, Level: compat.Level(step.Level), Given: changesOf(step.needs)}
	if p.strict {
		question.Assume.Strict = &p.strict
	}
	decision, err := subject.Decide(ctx, question)
	if _, inFile := errors.AsType[*schemafile.Error](err); inFile {
		return err
	} else if err != nil {
		return fmt.Errorf("checking %s: %w", step.Path, err)
	}
	// The first reading of each subject counts, so that a write during the plan is noticed.
	for _, basis := range []kanonapi.Basis{subject.Basis, decision.Basis} {
		for name, digest := range basis {
			p.plan.Basis[name] = cmp.Or(p.plan.Basis[name], digest)
		}
	}
	switch {
	case decision.Held != 0:
		step.Kept = decision.Held
	case step.Latest == 0:
		step.Action, step.Change = Create, decision.Change
	default:
		step.Action, step.Change = Update, decision.Change
		step.Before, step.After = printAlike(ctx, subject, decision.Schema)
		for _, reference := range step.References {
			if !slices.Contains(subject.Latest().References, reference) {
				step.MovedReferences = append(step.MovedReferences, reference.Name)
			}
		}
	}
	if step.Action == Update || len(decision.Report.Findings) > 0 {
		step.Report = &decision.Report
	}
	p.plan.Compatible = p.plan.Compatible && decision.Report.Compatible
	return nil
}

// needs returns the earlier steps that make a version to which a step refers,
// directly or not, in the plan's order.
func (p *planner) needs(step *Step) []*Step {
	needed := map[*Step]bool{}
	for _, reference := range step.source.References {
		for _, earlier := range p.plan.Steps {
			if earlier.source == reference.Source && earlier.Action != Keep {
				needed[earlier] = true
				for _, indirect := range earlier.needs {
					needed[indirect] = true
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(p.plan.Steps), func(earlier *Step) bool { return !needed[earlier] })
}

// printAlike prints the latest and the new schema so that layout makes no
// difference. If the latest is sorted, as some registries store it, so is the
// new one, unless order is all that changes.
func printAlike(ctx context.Context, subject *livecheck.Subject, proposed schemas.Schema) (before, after string) {
	before, after = subject.Latest().Schema, proposed.Canonical()
	if latest, err := subject.Parse(ctx, subject.Latest()); err == nil {
		if before = latest.Canonical(); before == latest.Normalized() && before != proposed.Normalized() {
			after = proposed.Normalized()
		}
	}
	return schemafile.Readable(before), schemafile.Readable(after)
}
