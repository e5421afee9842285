package registry

import (
	"cmp"
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas/contract"
)

// Registration is a Request to store a schema.
type Registration struct {
	Request
	// ID is the ID to keep in IMPORT mode, or nil.
	ID *int
	// Version is 0 for any, the number that the version must get, or Latest to
	// add a version unless the latest one holds the schema.
	Version int
	// Force skips the compatibility check.
	Force bool
	// Tags are changed in the text before it is registered.
	Tags TagEdits
	// PropagateTags adds the inline tags of the subject's latest version to the text.
	PropagateTags bool
}

// Register stores a schema as a subject's next version, or returns the version
// that already holds it.
func (c Caller) Register(ctx context.Context, registration Registration) (*Version, error) {
	op := c.begin(ctx)
	op.repeatsOffline = true
	p, err := op.propose(registration.Request)
	if err != nil {
		return nil, err
	}
	if registration.ID != nil {
		// An import keeps the rules of its source, with no parameter derived.
		p.RuleSet = contract.MergeRuleSets(registration.RuleSet)
	}
	if err := p.applyTagEdits(&registration); err != nil {
		return nil, err
	}
	var result *Version
	err = op.write(func(s *state) (entries []entry, err error) {
		result, entries, err = p.register(s, &registration)
		return entries, err
	})
	return result, explained(ctx, err)
}

// validateScope checks a name that something is about to be stored under.
func validateScope(scope string) error {
	_, name := subjectname.Split(scope)
	if !utf8.ValidString(scope) || strings.ContainsFunc(scope, unicode.IsControl) {
		return fail(CodeInvalidSubject, "The subject %q is invalid: it must be UTF-8 without control characters.", scope)
	}
	if name == "__GLOBAL" || name == "__EMPTY" || strings.HasPrefix(scope, subjectname.AllContexts) {
		return fail(CodeInvalidSubject, "The subject %q is invalid: that name is reserved.", scope)
	}
	return nil
}

func validateSubject(subject string) error {
	if context, name := subjectname.Split(subject); name == "" || context == subjectname.GlobalContext {
		return fail(CodeInvalidSubject, "The subject %q is invalid: it cannot hold schemas.", subject)
	}
	return validateScope(subject)
}

// register is the registry's decision on a schema. It returns the version that holds
// the schema, and the entries that add that version unless it exists already.
func (p *proposal) register(s *state, r *Registration) (*Version, []entry, error) {
	subject, err := p.authorize(s, r)
	if err != nil {
		return nil, nil, err
	}
	if r.Version < Latest {
		return nil, nil, fail(CodeInvalidSchema, "The version %d is invalid.", r.Version)
	}
	config, _ := p.registry.effectiveConfig(s, subject)
	mode, _ := s.effectiveMode(subject)
	normalize := config.normalizes(p.Normalize, mode)
	acceptable := p.acceptable(s, subject, r)

	// A repeat succeeds in every mode and under every level.
	if !isBlank(p.Text) && (!config.addsToSchemas() || mode.imports()) {
		held, _, err := p.findAsSent(s, subject, &config, normalize, acceptable)
		if held != nil || err != nil {
			return held, nil, err
		}
	}
	if err := p.obstacle(cmp.Or(s.requirePrimary(), mode.requireAccepts(subject, r))); err != nil {
		return nil, nil, err
	}
	var v *Version
	if r.ID != nil {
		v, err = p.imported(s, subject, r, &config)
	} else {
		var held bool
		v, held, err = p.evolved(s, subject, r, &config, normalize)
		if held {
			return v, nil, nil
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if err := p.obstacle(s.requireReferable(subject, v.References)); err != nil {
		return nil, nil, err
	}
	return v, s.additionOf(v), nil
}

// authorize returns the subject that a registration goes to, if the caller may write there.
func (p *proposal) authorize(s *state, r *Registration) (string, error) {
	right := Register
	if r.Force {
		right = Admin
	}
	_, err := p.resolve(s, right, p.Subject)
	if p.obstacle(err) != nil {
		return "", err
	}
	subject := s.dealias(subjectname.Clean(p.Subject))
	if err := validateSubject(subject); err != nil {
		return "", err
	}
	if r.Force {
		return subject, p.requireTopAdmin(s, subject, "skipping the check of")
	}
	return subject, nil
}

// requireAccepts refuses a new version that the mode does not take.
func (m Mode) requireAccepts(subject string, r *Registration) error {
	switch err := m.requireWritable(subject); {
	case err != nil:
		return err
	case m.imports() && r.ID == nil:
		return fail(CodeNotPermitted, "Subject %s is in IMPORT mode, so a new version needs an id.", subject)
	case !m.imports() && r.ID != nil:
		return fail(CodeNotPermitted, "Subject %s is not in IMPORT mode, so a new version cannot bring an id.", subject)
	}
	return nil
}

// acceptable says which existing versions may be the answer to a registration.
func (p *proposal) acceptable(s *state, subject string, r *Registration) func(*Version) bool {
	if p.dryRun != nil && p.dryRun.AsNew {
		return func(*Version) bool { return false }
	}
	if r.ID == nil && r.Version == 0 {
		return isLive
	}
	latest := s.version(subject, Latest)
	return func(v *Version) bool {
		switch {
		case v.Deleted || r.ID != nil && v.ID != *r.ID:
			return false
		case r.Version == Latest:
			return v == latest
		}
		return r.Version == 0 || r.ID != nil && v.Number == r.Version
	}
}

// evolved completes the request from the latest version and the config, and
// returns the version that holds the result, or else the one that should.
func (p *proposal) evolved(s *state, subject string, r *Registration, config *Config, normalize bool) (v *Version, held bool, err error) {
	latest := s.version(subject, Latest)
	definition := &p.Definition
	if isBlank(p.Text) && latest != nil {
		definition = &latest.Definition
	} else if r.PropagateTags && latest != nil {
		definition, err = p.withTagsOf(s, latest, definition)
	}
	if err != nil {
		return nil, false, err
	}
	draft, err := p.draft(s, subject, definition, config, normalize)
	if err != nil {
		return nil, false, err
	}
	metadata, rules, numbered := p.inherited(latest, config)
	content := draft.content(metadata, rules)
	if definition != &p.Definition || config.addsToSchemas() || metadata != nil || rules != nil {
		v, err = p.find(s, subject, draft, content, p.acceptable(s, subject, r))
		if v != nil || err != nil {
			return v, v != nil, err
		}
	}
	if draft.invalid != nil {
		return nil, false, draft.invalid
	}

	v, err = s.nextVersion(subject)
	if err != nil {
		return nil, false, err
	}
	if numbered || r.Version != 0 {
		metadata = withVersion(metadata, v.Number)
		content = draft.content(metadata, rules)
	}
	p.addsTo(subject)
	if !r.Force {
		err = p.requireCompatible(s, p.newCheck(s, subject, draft, metadata, rules, config))
	}
	if err != nil {
		return nil, false, err
	}
	if r.Version > 0 && r.Version != v.Number {
		return nil, false, fail(CodeInvalidSchema, "Version %d is not the next version of subject %s, which is %d.", r.Version, subject, v.Number)
	}
	v.Content = content
	v.ID, err = s.idFor(v)
	return v, false, err
}

func (p *proposal) requireCompatible(s *state, check *check) error {
	verdict, err := p.judge(s, check)
	if err != nil || verdict.Compatible {
		return err
	}
	return p.obstacle(&Error{Code: CodeIncompatible, Message: "The schema is incompatible with an earlier one of subject " + verdict.Subject + ".", Verdict: verdict})
}

// imported returns the version that an import asks for, unless that would give
// an ID or a version number a second meaning.
func (p *proposal) imported(s *state, subject string, r *Registration, config *Config) (*Version, error) {
	if err := p.requireTopAdmin(s, subject, "importing into"); err != nil {
		return nil, err
	}
	draft, err := p.draft(s, subject, &p.Definition, config, false)
	if err != nil {
		return nil, err
	}
	p.addsTo(subject)
	v := place(subject, r.Version)
	if r.Version <= 0 {
		v, err = s.nextVersion(subject)
	}
	if err != nil {
		return nil, err
	}
	v.ID, v.Content = *r.ID, draft.content(p.Metadata, p.RuleSet)
	if holder := first(s.holders(v.context, v.ID), isAny); holder != nil && !holder.holds(v.Content) {
		// Another registry may have stored the same schema as it prints it.
		apartFromText := v.Definition
		apartFromText.Text = holder.Text
		same, err := p.sameSchema(s, holder, draft)
		if err != nil {
			return nil, err
		}
		if !same || !holder.equal(&apartFromText) {
			return nil, fail(CodeNotPermitted, "ID %d belongs to a different schema.", v.ID)
		}
		v.Content = holder.Content
	}
	if taken := s.version(subject, v.Number); taken != nil && taken.ID != v.ID {
		return nil, fail(CodeNotPermitted, "Version %d of subject %s already holds ID %d.", v.Number, subject, taken.ID)
	}
	return v, nil
}

func (s *state) nextVersion(subject string) (*Version, error) {
	highest := first(s.newestFirst(subject), isAny)
	if highest == nil {
		return place(subject, 1), nil
	}
	if highest.Number == maxNumber {
		return nil, fail(CodeNotPermitted, "Subject %s has used its last version number.", subject)
	}
	return place(subject, highest.Number+1), nil
}

// idFor returns the ID that a new version's content has in its context, or the
// next one. Among imported IDs, the subject's own wins, and then the latest.
func (s *state) idFor(v *Version) (int, error) {
	var holder *Version
	for other := range inContext(s.byGUID, guidKey(v.GUID), v.context) {
		switch {
		case !other.holds(v.Content):
		case other.Subject == v.Subject:
			v.Content = other.Content
			return other.ID, nil
		case holder == nil || other.offset > holder.offset:
			holder = other
		}
	}
	if holder != nil {
		v.Content = holder.Content
		return holder.ID, nil
	}
	if s.highestID(v.context) >= maxNumber {
		return 0, fail(CodeNotPermitted, "Context %s has used its last ID.", v.context)
	}
	return s.highestID(v.context) + 1, nil
}

// additionOf returns the entries that add v, and that remove the soft-deleted
// copies of it that nothing refers to.
func (s *state) additionOf(v *Version) []entry {
	entries := s.contextEntry(v.context)
	for earlier := range s.byID.ofSubject(uint64(v.ID), v.Subject, v.Number-1) {
		if earlier.Deleted && first(s.referrers(earlier), isAny) == nil {
			entries = append(entries, versionTombstone(earlier))
		}
	}
	return append(entries, versionEntry(v))
}
