package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// maxTwinSearch is how many of a subject's newest versions are compared with a
// local schema before it is left to the registry to find.
const maxTwinSearch = 50

// publisher registers or looks up one schema, after those that it refers to.
type publisher struct {
	*Local
	// versions holds the references that are done, by qualified subject.
	versions map[string]int
}

// publish returns the version of a subject that holds the local schema, which it
// registers if the settings say so.
func (l *Local) publish(ctx context.Context, subject string, local schemas.Schema) (*Schema, error) {
	p, settings := publisher{l, map[string]int{}}, &l.Settings
	register := settings.Choice == binding.Register
	latest, err := p.latest(ctx, subject, register)
	if err != nil {
		return nil, err
	}
	ruled := latest != nil && len(latest.RuleSet.Rules()) > 0 && !settings.IgnoreRules
	var twin *Schema
	if ruled || l.bound.Reprinted {
		if twin, err = p.twin(ctx, latest, local); err != nil {
			return nil, err
		}
	}
	// Rules are often added as a new version with the same text. Asked for that
	// text, a registry may answer with the older version, which has none.
	if ruled && twin != nil && settings.Metadata == nil && settings.RuleSet == nil {
		return twin, nil
	}
	submission, err := p.submission(ctx, subject, local.Source(), twin)
	if err != nil {
		return nil, err
	}
	submission.Metadata, submission.RuleSet = settings.Metadata, settings.RuleSet

	// A new version outlives the write that made it, and other producers may follow
	// it. So none is made if its rules would refuse the write or protect less.
	var refusal error
	if register && !settings.IgnoreRules {
		refusal = p.mayRegister(latest, local)
	}
	submission.Register = register && refusal == nil
	found, err := l.Registry.Submit(ctx, submission)
	if refusal != nil && errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("the schema was not registered under subject %q: %w", subject, refusal)
	}
	if err == nil && settings.IDInHeader && found.GUID == "" {
		return l.Registry.SchemaOf(ctx, Name{ID: found.ID}, subject)
	}
	return found, err
}

// mayRegister says why the local schema must not follow the latest, which may be nil.
func (p publisher) mayRegister(latest *Schema, local schemas.Schema) error {
	next := rules.Contract{Schema: local, Metadata: p.Settings.Metadata, RuleSet: p.Settings.RuleSet}
	var previous rules.Contract
	if latest != nil {
		// A submission without metadata or rules inherits the latest version's.
		next.Metadata, next.RuleSet = cmp.Or(next.Metadata, latest.Metadata), cmp.Or(next.RuleSet, latest.RuleSet)
		if parsed, err := p.Parse(latest); err == nil && len(latest.RuleSet.Rules()) > 0 {
			previous = latest.Contract(parsed, nil)
		}
	}
	err := p.Settings.Rules.CanFollow(previous, next)
	if errors.Is(err, rules.ErrUnsupported) {
		return Mark(ErrUnsupportedRule, err)
	} else if err != nil {
		return Mark(ErrIncompatible, err)
	}
	return nil
}

// latest returns a subject's latest version, or nil if there is none to go by.
func (p publisher) latest(ctx context.Context, subject string, register bool) (*Schema, error) {
	if p.Settings.IgnoreRules && !p.bound.Reprinted {
		return nil, nil
	}
	latest, err := p.Registry.Latest(ctx, subject, nil)
	if errors.Is(err, ErrUnavailable) {
		return nil, err
	} else if err != nil {
		return nil, nil //nolint:nilerr // The submission meets the same refusal, if that matters.
	}
	// Reading a plain subject also tries other contexts, which registering does not.
	if register && subjectname.Context(p.config.Qualify(latest.Subject)) != subjectname.Context(p.config.Qualify(subject)) {
		return nil, nil
	}
	return latest, nil
}

// twin returns the newest live version that has the local schema, or nil.
func (p publisher) twin(ctx context.Context, latest *Schema, local schemas.Schema) (*Schema, error) {
	matches := func(version *Schema) bool {
		schema, err := p.Parse(version)
		return err == nil && p.equivalent(local, schema, p.bound.Reprinted, map[[2]*schemas.Source]bool{})
	}
	if latest == nil || matches(latest) {
		return latest, nil
	}
	numbers, err := p.Registry.Versions(ctx, latest.Subject, false)
	if Transient(err) {
		return nil, err
	}
	for _, number := range slices.Backward(numbers[max(0, len(numbers)-maxTwinSearch):]) {
		if number == latest.Version {
			continue
		}
		version, err := p.Registry.Version(ctx, latest.Subject, number)
		if Transient(err) {
			return nil, err
		}
		if err == nil && matches(version) {
			return version, nil
		}
	}
	return nil, nil
}

// same reports whether a registry takes two schemas for one, references included.
func (l *Local) same(local, registered schemas.Schema) bool {
	return l.equivalent(local, registered, false, map[[2]*schemas.Source]bool{})
}

// equivalent compares two schemas and the references that both name, by their
// normalized texts if loosely is set. Seen holds the references that are done.
func (l *Local) equivalent(a, b schemas.Schema, loosely bool, seen map[[2]*schemas.Source]bool) bool {
	if a.Identity() != b.Identity() && (!loosely || a.Normalized() != b.Normalized()) {
		return false
	}
	others := b.Source().References
	for _, own := range a.Source().References {
		i := slices.IndexFunc(others, func(r schemas.Reference) bool { return r.Name == own.Name })
		if i < 0 || seen[[2]*schemas.Source{own.Source, others[i].Source}] {
			continue
		}
		seen[[2]*schemas.Source{own.Source, others[i].Source}] = true
		first, firstErr := l.parse(*own.Source)
		second, secondErr := l.parse(*others[i].Source)
		if firstErr != nil || secondErr != nil || !l.equivalent(first, second, loosely, seen) {
			return false
		}
	}
	return true
}

// submission spells a schema as its twin does, if it has one. Otherwise it first
// publishes the references that have no version yet.
func (p publisher) submission(ctx context.Context, subject string, source schemas.Source, twin *Schema) (Submission, error) {
	submission := Submission{Subject: subject, SchemaType: p.bound.Format.Type(), Normalize: p.Settings.Normalize}
	if twin != nil {
		schema, err := p.Parse(twin)
		if err != nil {
			return submission, err
		}
		submission.Schema, submission.References, submission.Normalize = schema.Source().Text, registeredAs(schema.Source()), false
		return submission, nil
	}
	submission.Schema = strings.TrimPrefix(source.Text, "\ufeff")
	if p.Settings.Render != "" {
		schema, err := p.parse(source)
		if err != nil {
			return submission, err
		}
		text, err := schema.Render(p.Settings.Render)
		if err != nil {
			return submission, err
		}
		submission.Schema = cmp.Or(text, submission.Schema)
	}
	for _, r := range source.References {
		reference := contract.Reference{Name: r.Name, Subject: cmp.Or(r.Subject, r.Name), Version: r.Version}
		if reference.Version == 0 {
			var err error
			reference.Version, err = p.version(ctx, subjectname.Beside(subject, reference.Subject), *r.Source)
			if err != nil {
				return submission, err
			}
		}
		submission.References = append(submission.References, reference)
	}
	return submission, nil
}

// version returns the version under which a referenced schema is registered.
func (p publisher) version(ctx context.Context, subject string, source schemas.Source) (int, error) {
	if version, done := p.versions[subject]; done {
		return version, nil
	}
	found, err := p.reference(ctx, subject, source)
	if err != nil {
		return 0, err
	}
	version := found.Version
	if version <= 0 {
		version, err = p.Registry.VersionOf(ctx, subject, found.Name, false)
	}
	p.versions[subject] = version
	return version, err
}

func (p publisher) reference(ctx context.Context, subject string, source schemas.Source) (*Schema, error) {
	register := p.Settings.Choice == binding.Register && !p.Settings.LookupReferences
	if p.bound.Reprinted {
		local, err := p.parse(source)
		if err != nil {
			return nil, err
		}
		latest, err := p.latest(ctx, subject, true)
		if err != nil {
			return nil, err
		}
		if twin, err := p.twin(ctx, latest, local); twin != nil || err != nil {
			return twin, err
		}
	}
	submission, err := p.submission(ctx, subject, source, nil)
	if err != nil {
		return nil, err
	}
	submission.Register = register
	return p.Registry.Submit(ctx, submission)
}
