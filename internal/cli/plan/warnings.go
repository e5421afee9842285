package plan

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas/contract"
)

// Kind is a kind of Warning, on which a plan can be told to fail.
type Kind string

// The kinds of warning.
const (
	// Drift is something that a subject has in the registry and not in the folder.
	// A plan that fails on it also fails on Revert, which may be a version that was
	// registered by hand.
	Drift Kind = "drift"
	// Revert is a file that has an older version than its subject's latest.
	Revert Kind = "revert"
	// Unused is a file that belongs to no subject.
	Unused Kind = "unused"
	// Orphan is a subject that belongs to the folder and has no file there.
	Orphan Kind = "orphan"
	// Lowered is a change of settings after which a subject is checked less.
	Lowered Kind = "lowered"
	// Unsupported is something in the manifest that the registry cannot store.
	Unsupported Kind = "unsupported"
	// Unloadable is a schema that the registry takes, and that some clients cannot load.
	Unloadable Kind = "unloadable"
)

var kinds = []Kind{Drift, Revert, Unused, Orphan, Lowered, Unsupported, Unloadable}

// ParseKinds reads the names of kinds. The name "all" stands for every one.
func ParseKinds(names []string) (parsed []Kind, err error) {
	for _, name := range names {
		switch kind := Kind(strings.ToLower(strings.TrimSpace(name))); {
		case kind == "all":
			parsed = append(parsed, kinds...)
		case slices.Contains(kinds, kind):
			parsed = append(parsed, kind)
		default:
			return nil, fmt.Errorf("%q is not a kind of warning; give all, or some of %v", name, kinds)
		}
	}
	return parsed, nil
}

// Warning is something about a plan that a reviewer should know, and that the
// registry would not refuse.
type Warning struct {
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject,omitempty"`
	Path    string `json:"file"`
	Message string `json:"message"`
	// Fails says that the plan was told to fail on it.
	Fails bool `json:"fails,omitempty"`
}

func (p *planner) warn(kind Kind, step *Step, format string, args ...any) {
	p.addWarning(Warning{Kind: kind, Subject: step.Subject, Path: step.Path, Message: fmt.Sprintf(format, args...)})
}

func (p *planner) addWarning(w Warning) {
	w.Fails = slices.Contains(p.options.FailOn, w.Kind) || w.Kind == Revert && slices.Contains(p.options.FailOn, Drift)
	p.plan.Warnings = append(p.plan.Warnings, w)
	p.plan.Compatible = p.plan.Compatible && !w.Fails
}

func (p *planner) findUnused() {
	p.plan.Unused = p.unused()
	for _, path := range p.plan.Unused {
		p.addWarning(Warning{Kind: Unused, Path: path, Message: fmt.Sprintf("%s belongs to no subject; list it in %s", path, ManifestName)})
	}
}

// findUnstatedSettings reports the settings of a subject's own that the manifest leaves out.
// Leaving one out is ordinary, so this is only looked for if the plan is to fail on drift.
func (p *planner) findUnstatedSettings(ctx context.Context, step *Step, want, own remote.Config, subject *stored) error {
	if !slices.Contains(p.options.FailOn, Drift) {
		return nil
	}
	// A subject's own config always has a level, which counts only if it makes a difference.
	inherited, err := p.client.EffectiveConfig(ctx, p.client.Spell(subjectname.Join(subjectname.Context(step.Subject), "")))
	if err != nil {
		return err
	}
	if own[remote.LevelKey] == inherited[remote.LevelKey] {
		delete(own, remote.LevelKey)
	}
	if subject.Options.Strict {
		own[strictKey] = true
	}
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if _, stated := want[key]; !stated {
			p.warn(Drift, step, "%s has the %s %s in the registry, which %s does not state", step.Subject, manifestName(key), showSetting(key, own[key]), ManifestName)
		}
	}
	return nil
}

// findUnstatedTerms does the same for the latest version's metadata and rules, unless
// the config alone accounts for them.
func (p *planner) findUnstatedTerms(step *Step, u *unit, subject *stored) {
	if !slices.Contains(p.options.FailOn, Drift) {
		return
	}
	have, config := termsOf(subject.Latest().Metadata, subject.Latest().RuleSet), recast[settings](subject.Config())
	given := termsOf(
		contract.MergeMetadata(config.DefaultMetadata.contract(), config.OverrideMetadata.contract()),
		contract.MergeRuleSets(config.DefaultRules.contract(), config.OverrideRules.contract()))
	if u.terms.Metadata == nil && have.Metadata != nil && !reflect.DeepEqual(have.Metadata, given.Metadata) {
		p.warn(Drift, step, "%s has metadata in the registry, which %s does not state", step.Subject, ManifestName)
	}
	if u.terms.Rules == nil && have.Rules != nil && !reflect.DeepEqual(have.Rules, given.Rules) {
		p.warn(Drift, step, "%s has rules in the registry, which %s does not state", step.Subject, ManifestName)
	}
}

// findOrphans reports the registry's subjects that the folder owns and has no file for.
// It sees only those that the caller may read.
func (p *planner) findOrphans(ctx context.Context) error {
	listed, err := p.client.Subjects(ctx, false)
	if remote.Status(err)/100 == 4 {
		p.addWarning(Warning{Kind: Orphan, Path: p.manifestPath(), Message: fmt.Sprintf("subjects with no file were not looked for: %v", err)})
		return nil
	} else if err != nil {
		return fmt.Errorf("listing the subjects: %w", err)
	}
	owned := p.ownership()
	for _, subject := range listed {
		if owned(subject) && p.part.hasSubject(subject) {
			message := fmt.Sprintf("%s is in the registry and has no file; delete the subject, or leave it out of \"owns\" in %s", subject, ManifestName)
			p.addWarning(Warning{Kind: Orphan, Subject: subject, Path: p.manifestPath(), Message: message})
		}
	}
	return nil
}

// ownership returns a test for the subjects that the folder should have a file for,
// and does not. Without patterns in the manifest, the folder is taken to own its
// contexts, apart from the subjects that it only refers to or reads.
func (p *planner) ownership() func(subject string) bool {
	known, contexts := map[string]bool{}, map[string]bool{}
	for subject := range p.units {
		known[subject], contexts[subjectname.Context(subject)] = true, true
	}
	for subject := range p.aliases {
		known[subject] = true
	}
	for _, step := range p.plan.Steps {
		known[subjectname.Clean(step.Subject)] = true
	}
	if owns := p.manifest.Owns; owns != nil {
		return func(subject string) bool {
			return !known[subject] && slices.ContainsFunc(owns, func(pattern string) bool { return matches(p.manifest.qualify(pattern), subject) })
		}
	}
	for _, step := range p.steps {
		for _, reference := range step.source.References {
			known[subjectname.Beside(step.Subject, reference.Subject)] = true
		}
	}
	for _, u := range p.units { // Those of other parts have no steps.
		for _, l := range u.links {
			known[subjectname.Beside(u.subject, l.Subject)] = true
		}
	}
	for name, target := range p.aliases {
		known[subjectname.Beside(name, target)] = true
	}
	for _, r := range p.manifest.Readers {
		known[p.manifest.qualify(r.Subject)] = true
	}
	return func(subject string) bool { return !known[subject] && contexts[subjectname.Context(subject)] }
}

// matches reports whether a subject fits a pattern in which * is any run of
// characters. A pattern stays in one context, unless it starts with ":*:".
func matches(pattern, subject string) bool {
	context, name := subjectname.Split(subject)
	if rest, anyContext := strings.CutPrefix(pattern, subjectname.AllContexts); anyContext {
		return subjectname.Match(rest, name)
	}
	patternContext, patternName := subjectname.Split(pattern)
	return subjectname.Match(patternContext, context) && subjectname.Match(patternName, name)
}
