package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/cli/livecheck"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// Options say how a folder is planned.
type Options struct {
	// Strict makes hazards count as refusals in every subject.
	Strict bool
	// FailOn lists the warnings that keep the plan from being applied.
	FailOn []Kind
	Part   Part
	// Include lists folders that hold further files to refer to.
	Include []string
}

// Make compares a folder with a registry. A fault in a file is a *schemafile.Error.
func Make(ctx context.Context, client *remote.Client, dir string, options Options) (*Plan, error) {
	f, err := openFolder(dir, client.Context(), options)
	if err != nil {
		return nil, err
	}
	p := &planner{
		folder: f, client: client, resolver: remote.NewResolver(client), options: options,
		plan:  &Plan{Registry: client.String(), Compatible: true, Basis: kanonapi.Basis{}, Steps: []*Step{}, Warnings: []Warning{}},
		steps: make(map[string]*Step),
	}
	// Before all other reads, so that a write among them fails the apply.
	if p.plan.Revision, err = client.Revision(ctx); err != nil {
		return nil, err
	}
	if err := p.planSubjects(ctx); err != nil {
		return nil, err
	}
	if err := p.planReaders(ctx); err != nil {
		return nil, err
	}
	p.findUnused()
	if err := p.findOrphans(ctx); err != nil {
		return nil, err
	}
	p.plan.chooseFormat()
	return p.plan, p.checkWhole(ctx)
}

func (p *planner) planSubjects(ctx context.Context) error {
	subjects, aliases := p.ownSubjects(), p.ownAliases()
	if err := p.preload(ctx, slices.Concat(subjects, aliases)); err != nil {
		return err
	}
	for _, subject := range subjects {
		if _, err := p.step(ctx, p.units[subject]); err != nil {
			return err
		}
	}
	for _, name := range aliases {
		if err := p.planAlias(ctx, name, p.aliases[name]); err != nil {
			return err
		}
	}
	return nil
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

type planner struct {
	*folder
	client   *remote.Client
	resolver *remote.Resolver
	options  Options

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

// stored is a subject as the registry has it.
type stored struct {
	*livecheck.Subject
	// own is the subject's own config, or nil if it inherits all.
	own remote.Config
}

func (p *planner) load(ctx context.Context, name string) (*stored, error) {
	if known, ok := p.loaded.Load(name); ok {
		return known.(*stored), nil
	}
	subject, err := livecheck.Load(ctx, p.client, p.resolver, p.client.Spell(name))
	if err != nil {
		return nil, err
	}
	own, err := p.client.Config(ctx, subject.Name)
	if err != nil {
		return nil, fmt.Errorf("reading the config of %q: %w", subject.Name, err)
	}
	loaded := &stored{subject, own}
	p.loaded.Store(name, loaded)
	return loaded, nil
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
	if err := p.planSettings(ctx, step, u, subject); err != nil {
		return nil, err
	}
	if step.source, err = p.resolve(ctx, u, subject); err != nil {
		return nil, err
	}
	if err := p.requireOneMeaning(u, step); err != nil {
		return nil, err
	}
	if err := p.judge(ctx, step, u, subject); err != nil {
		return nil, err
	}
	for _, message := range u.file.Warnings(step.source) {
		p.warn(Unloadable, step, "%s", message)
	}
	p.steps[u.subject], p.plan.Steps = step, append(p.plan.Steps, step)
	return step, nil
}

// resolve returns a unit's text with the references that the manifest gives
// and, unless those are enough, the ones that its text needs.
func (p *planner) resolve(ctx context.Context, u *unit, subject *stored) (*schemas.Source, error) {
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
		if u.hasLink(name) {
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
	source.References = append(source.References, u.file.Aliases(source)...)
	return source, nil
}

// requireOneMeaning refuses a reference to a subject of the folder that the registry would
// read as another. That happens if the unit's subject is an alias into another context.
func (p *planner) requireOneMeaning(u *unit, step *Step) error {
	for _, reference := range step.source.References {
		inFolder, inRegistry := subjectname.Beside(u.subject, reference.Subject), subjectname.Beside(step.Subject, reference.Subject)
		if inFolder != inRegistry && p.units[inFolder] != nil {
			return &schemafile.Error{Path: u.file.Path, Message: fmt.Sprintf(
				"%q is an alias of %q, where the reference %q would mean %q and not this folder's %q; give the file to the subject itself",
				u.subject, step.Subject, reference.Name, inRegistry, inFolder)}
		}
	}
	return nil
}

func (p *planner) follow(ctx context.Context, u *unit, subject *stored, l link) (*schemas.Reference, error) {
	target := p.units[subjectname.Beside(u.subject, l.Subject)]
	if target != nil && target != u && l.Version == 0 && p.inPart(target) {
		return p.refer(ctx, l.Name, l.Subject, target)
	}
	reference, err := subject.Fetch(ctx, kanonapi.Reference{Name: l.Name, Subject: l.Subject, Version: cmp.Or(l.Version, remote.Latest)})
	if !remote.IsAbsent(err) && remote.Status(err) != http.StatusForbidden {
		return reference, err
	}
	message := fmt.Sprintf("its reference %q: %v", l.Name, err)
	if target != nil && !p.inPart(target) && remote.IsAbsent(err) {
		message += fmt.Sprintf("; %s is outside this part, so apply it first", target.file.Path)
	}
	return nil, &schemafile.Error{Path: u.file.Path, Message: message}
}

func (p *planner) discover(ctx context.Context, u *unit, subject *stored, name string) (*schemas.Reference, error) {
	target, err := p.provider(u, name)
	if err != nil {
		return nil, err
	}
	if target == nil {
		return subject.Reference(ctx, name)
	}
	_, inContext := subjectname.Split(target.subject)
	if !p.inPart(target) {
		// Another part's file counts as it was last applied.
		return p.follow(ctx, u, subject, link{Name: name, Subject: inContext})
	}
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

// decide asks what it takes to give a subject its unit's file, terms and settings.
func (p *planner) decide(ctx context.Context, step *Step, u *unit, subject *stored) (*livecheck.Decision, error) {
	question := livecheck.Question{
		File: step.File, Source: *step.source, Settings: step.Change, Given: changesOf(step.needs),
		Metadata: u.terms.Metadata.contract(), RuleSet: u.terms.Rules.contract(),
	}
	if p.options.Strict || step.assumeStrict {
		question.Assume.Strict = new(true)
	}
	twins, err := subject.Twins(ctx, question)
	if err != nil {
		return nil, err
	}
	hasMetadata, hasRules := u.terms.heldBy(subject.Latest())
	if len(twins) > 0 && twins[0].Version == step.Latest && hasMetadata && hasRules {
		// The latest version is all that the folder asks for, even if the config would
		// add more to a new one.
		decision, err := subject.DecideSettings(ctx, step.Change)
		if err == nil {
			decision.Held = step.Latest
		}
		return decision, err
	}
	hasOlderTwin := len(twins) > 0 && twins[len(twins)-1].Version != step.Latest
	if !hasOlderTwin && hasMetadata {
		question.Metadata = nil
	}
	if !hasOlderTwin && hasRules {
		// Rules that stay the same are left to be inherited. They are then checked as
		// such, so that a migration left over from the version before is noticed.
		question.RuleSet = nil
	}
	if hasOlderTwin && twins[0].Version == step.Latest {
		// With a part left out, the registry could answer with an older version that lacks it.
		question.Metadata = cmp.Or(question.Metadata, termsOf(subject.Latest().Metadata, nil).Metadata.contract())
		question.RuleSet = cmp.Or(question.RuleSet, subject.Latest().RuleSet)
	}
	return subject.Decide(ctx, question)
}

// judge fills in what the registry would do with a step's file.
func (p *planner) judge(ctx context.Context, step *Step, u *unit, subject *stored) error {
	step.needs = p.needs(step)
	decision, err := p.decide(ctx, step, u, subject)
	if _, inFile := errors.AsType[*schemafile.Error](err); inFile {
		return err
	} else if err != nil {
		return fmt.Errorf("checking %s: %w", step.Path, err)
	}
	latest := subject.Latest()
	switch {
	case decision.Held != 0:
		step.Kept = decision.Held
	case step.Latest == 0:
		step.Action, step.Change = Create, decision.Change
	default:
		step.Action, step.Change = Update, decision.Change
		step.Before, step.After = printAlike(ctx, subject, decision.Schema)
		for _, reference := range step.References {
			if !slices.Contains(latest.References, reference) {
				step.MovedReferences = append(step.MovedReferences, reference.Name)
			}
		}
	}
	if step.Action != Keep {
		step.TermsBefore, step.TermsAfter = printTerms(latest.Metadata, latest.RuleSet), printTerms(decision.Metadata, decision.RuleSet)
		step.InheritedRules = u.terms.inheritedRules(decision.RuleSet, latest)
	} else if step.Kept != step.Latest {
		p.warn(Revert, step, "%s is version %d of %s, and version %d stays the latest", step.Path, step.Kept, step.Subject, step.Latest)
	}
	p.findUnstatedTerms(step, u, subject)
	p.note(step, subject, decision)
	return nil
}

// note adds a decision's verdict, and what it read, to a step and the plan.
func (p *planner) note(step *Step, subject *stored, decision *livecheck.Decision) {
	// The first reading of each subject counts, so that a write during the plan is noticed.
	for _, basis := range []kanonapi.Basis{subject.Basis, decision.Basis} {
		for name, digest := range basis {
			p.plan.Basis[name] = cmp.Or(p.plan.Basis[name], digest)
		}
	}
	if step.Action == Update || len(decision.Report.Findings) > 0 {
		step.Report = &decision.Report
	}
	p.plan.Compatible = p.plan.Compatible && decision.Report.Compatible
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
func printAlike(ctx context.Context, subject *stored, proposed schemas.Schema) (before, after string) {
	before, after = subject.Latest().Schema, proposed.Canonical()
	if latest, err := subject.Parse(ctx, subject.Latest()); err == nil {
		before = latest.Canonical()
		if before == latest.Normalized() && before != proposed.Normalized() {
			after = proposed.Normalized()
		}
	}
	return schemafile.Readable(before), schemafile.Readable(after)
}
