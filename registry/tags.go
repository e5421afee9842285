package registry

import (
	"cmp"
	"context"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// TagEdits change the tags inside a schema's text. Additions come before removals.
type TagEdits struct {
	Add, Remove []schemas.EntityTags
}

func (e TagEdits) empty() bool { return len(e.Add)+len(e.Remove) == 0 }

// Retagging asks for a copy of a version with other tags, metadata or rules.
type Retagging struct {
	TagEdits
	// NewVersion is 0, or the number that the copy must get.
	NewVersion int
	// Metadata replaces the version's own, if it is given.
	Metadata *Metadata
	// RuleSet replaces the latest version's rules. Alternatively, RulesToMerge and
	// RulesToRemove change those of the version before the new one.
	RuleSet       *RuleSet
	RulesToMerge  *RuleSet
	RulesToRemove []string
}

// Retag registers an edited copy of a version, with the usual checks. Each call
// makes a new version, which has its number in the property confluent:version.
func (c Caller) Retag(ctx context.Context, name string, number int, r Retagging) (*Version, error) {
	s := c.freshest(ctx)
	subject, err := c.resolve(s, Register, name)
	if err != nil {
		return nil, err
	}
	v := s.version(subject, number)
	switch {
	case !s.exists(subject, false):
		return nil, subjectNotFound(subject)
	case v == nil || v.Deleted:
		return nil, versionNotFound(number)
	}
	copied := v.Definition
	// No stored version has this number, so the registration is never taken for a repeat.
	copied.Metadata = withVersion(cmp.Or(r.Metadata, v.Metadata), 0)
	copied.RuleSet, err = r.rules(s, subject)
	if err != nil {
		return nil, err
	}
	return c.Register(ctx, Registration{Request: Request{Subject: name, Definition: copied}, Version: r.NewVersion, Tags: r.TagEdits})
}

// rules returns the copy's rule set, or nil to inherit the latest one.
func (r *Retagging) rules(s *state, subject string) (*RuleSet, error) {
	if r.RulesToMerge == nil && len(r.RulesToRemove) == 0 {
		return r.RuleSet, nil
	}
	if r.RuleSet != nil {
		return nil, fail(CodeInvalidRuleSet, "Give either ruleSet, or rulesToMerge and rulesToRemove.")
	}
	base := cmp.Or(s.version(subject, r.NewVersion-1), s.version(subject, Latest))
	merged := contract.MergeRuleSets(base.RuleSet, r.RulesToMerge)
	if merged == nil {
		return nil, nil
	}
	for _, rules := range []*[]Rule{&merged.MigrationRules, &merged.DomainRules, &merged.EncodingRules} {
		*rules = slices.DeleteFunc(*rules, func(rule Rule) bool { return slices.Contains(r.RulesToRemove, rule.Name) })
	}
	return merged, validateRules(r.RulesToMerge)
}

// FindTags lists the records and fields in a version's text that have any of the
// tags, each with all its tags. The tag "*" stands for any.
func (c Caller) FindTags(ctx context.Context, v *Version, tags []string) ([]schemas.EntityTags, error) {
	all, err := c.begin(ctx).tagsOf(c.state(), v)
	return slices.DeleteFunc(all, func(entity schemas.EntityTags) bool {
		return !slices.ContainsFunc(tags, func(tag string) bool { return tag == "*" || slices.Contains(entity.Tags, tag) })
	}), err
}

func (op *operation) tagsOf(s *state, v *Version) (tags []schemas.EntityTags, err error) {
	err = op.withStored(s, v, func(schema schemas.Schema) (err error) {
		if tagger, ok := schema.(schemas.Tagger); ok {
			tags, err = tagger.Tags()
		}
		if err != nil {
			return fail(CodeInvalidSchema, "The tags of version %d of subject %q cannot be listed: %v.", v.Number, v.Subject, err)
		}
		return nil
	})
	return tags, err
}

// editTags returns a definition's text, as read in a subject, with the edits made.
func (op *operation) editTags(s *state, subject string, d *Definition, edits TagEdits) (edited string, err error) {
	text, err := op.resolveReferences(s, subjectname.Context(subject), d)
	if err != nil {
		return "", err
	}
	err = op.withParsed(func(parsed []schemas.Schema) (err error) {
		tagger, ok := parsed[0].(schemas.Tagger)
		if !ok {
			return fail(CodeInvalidSchema, "A schema of the type %s cannot hold tags.", d.Type)
		}
		edited, err = tagger.EditTags(edits.Add, edits.Remove)
		if err != nil {
			return fail(CodeInvalidSchema, "The schema's tags cannot be changed: %v.", err)
		}
		return op.registry.options.requireSize(len(edited))
	}, text)
	return edited, err
}

// applyTagEdits edits the proposed text before the registration is decided. As in
// Confluent, the result is compared with the latest version only, and is numbered.
func (p *proposal) applyTagEdits(r *Registration) (err error) {
	if r.Tags.empty() {
		return nil
	}
	s := p.freshest(p.ctx)
	subject, err := p.resolve(s, Register, p.Subject)
	if err != nil {
		return err
	}
	if latest := s.version(subject, Latest); isBlank(p.Text) && latest != nil {
		p.Type, p.Text, p.References = latest.Type, latest.Text, latest.References
	}
	r.Version = cmp.Or(r.Version, Latest)
	p.Text, err = p.editTags(s, subject, &p.Definition, r.Tags)
	return err
}

// propagation is a definition with the tags of one version added.
type propagation struct {
	from   *Version
	result Definition
}

// withTagsOf returns d with the inline tags of the subject's latest version added.
func (p *proposal) withTagsOf(s *state, latest *Version, d *Definition) (*Definition, error) {
	if !sameVersion(p.propagated.from, latest) {
		tags, err := p.tagsOf(s, latest)
		if err != nil {
			return nil, err
		}
		result := *d
		result.Text, err = p.editTags(s, latest.Subject, d, TagEdits{Add: tags})
		if err != nil {
			return nil, err
		}
		p.propagated = propagation{latest, result}
	}
	return &p.propagated.result, nil
}
