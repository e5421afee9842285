package registry

import (
	"context"
	"reflect"
	"slices"
	"strconv"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// Lookup returns the subject's version that holds a schema; deleted lets that
// be a soft-deleted one. A plain subject is also tried in the other contexts.
func (c Caller) Lookup(ctx context.Context, request Request, deleted bool) (*Version, error) {
	p, err := c.begin(ctx).propose(request)
	if err != nil {
		return nil, err
	}
	keep := isLive
	if deleted {
		keep = isAny
	}
	return readSubject(ctx, c, func(s *state) (*Version, error) {
		subject, err := c.resolve(s, Read, request.Subject)
		if err != nil {
			return nil, err
		}
		found, draft, err := p.lookup(s, subject, keep)
		if found != nil || interrupted(err) {
			return found, err
		}
		for _, namesake := range c.standIns(s, subject) {
			found, _, err := p.lookup(s, namesake, keep)
			if found != nil || interrupted(err) {
				return found, err
			}
		}
		switch {
		case err != nil:
			return nil, err
		case !s.exists(subject, deleted):
			return nil, subjectNotFound(subject)
		}
		return nil, fail(CodeSchemaNotFound, "Schema not found.%s", p.nearest(s, subject, draft, keep))
	})
}

// namesakes lists the readable subjects that have a plain subject's name in
// other contexts.
func (c Caller) namesakes(s *state, subject string) []string {
	if subjectname.Context(subject) != subjectname.DefaultContext {
		return nil
	}
	var found []string
	for _, context := range s.otherContexts() {
		if namesake := subjectname.Join(context, subject); s.exists(namesake, true) && c.allows(Read, namesake) {
			found = append(found, namesake)
		}
	}
	return found
}

// standIns lists the namesakes that may answer for a subject's versions. A subject
// with a least level has none once it exists, because their versions were not
// checked against its own.
func (c Caller) standIns(s *state, subject string) []string {
	namesakes := c.namesakes(s, subject)
	if len(namesakes) > 0 && s.exists(subject, true) && len(s.leastLevelsOf(subject)) > 0 {
		return nil
	}
	return namesakes
}

// lookup searches for the request as it is, and then as a register would complete it.
// If it finds nothing, it returns the request's draft.
func (p *proposal) lookup(s *state, subject string, keep func(*Version) bool) (*Version, *draft, error) {
	config, _ := p.registry.effectiveConfig(s, subject)
	mode, _ := s.effectiveMode(subject)
	found, draft, err := p.findAsSent(s, subject, &config, config.normalizes(p.Normalize, mode), keep)
	if found != nil || err != nil {
		return found, nil, err
	}
	metadata, rules, _ := p.inherited(s.version(subject, Latest), &config)
	found, err = p.find(s, subject, draft, draft.content(metadata, rules), keep)
	return found, draft, err
}

// findAsSent returns the version that holds the request, or else the request's draft.
func (p *proposal) findAsSent(s *state, subject string, config *Config, normalize bool, keep func(*Version) bool) (*Version, *draft, error) {
	if len(p.drafts) == 0 && !normalize {
		// A text that is sent as it is stored needs no parse.
		content := newContent(p.Definition)
		if v := s.holding(subject, content, keep); v != nil {
			p.remember(s, content, normalize)
			return v, nil, nil
		}
	}
	draft, err := p.draft(s, subject, &p.Definition, config, normalize)
	if err != nil {
		return nil, nil, err
	}
	content := draft.content(p.Metadata, p.RuleSet)
	p.remember(s, content, normalize)
	found, err := p.find(s, subject, draft, content, keep)
	return found, draft, err
}

// holding returns the subject's newest version with this very content, or nil.
func (s *state) holding(subject string, content *Content, keep func(*Version) bool) *Version {
	return first(s.byGUID.ofSubject(guidKey(content.GUID), subject, maxNumber), func(v *Version) bool { return keep(v) && v.holds(content) })
}

// find returns the subject's newest version with this very content, or else its
// newest equivalent one, or nil.
func (p *proposal) find(s *state, subject string, draft *draft, content *Content, keep func(*Version) bool) (*Version, error) {
	if v := s.holding(subject, content, keep); v != nil {
		return v, nil
	}
	for v := range s.newestFirst(subject) {
		if !keep(v) || !v.matchesBesideText(content) {
			continue
		}
		same, err := p.sameSchema(s, v, draft)
		if err != nil {
			return nil, err
		}
		if same {
			return v, nil
		}
	}
	return nil, nil
}

// holds reports whether content is what the version's ID stands for.
func (v *Version) holds(content *Content) bool {
	return v.GUID == content.GUID && (v.equal(&content.Definition) || v.storedGUID && v.Type == content.Type && v.Text == content.Text)
}

// matchesBesideText is looser than holds. It leaves the texts to be compared once
// parsed, lets a request without references match a version that has some, and does
// not need confluent:version on both sides.
func (v *Version) matchesBesideText(content *Content) bool {
	if v.Type != content.Type || len(content.References) > 0 && !slices.Equal(v.References, content.References) {
		return false
	}
	if v.Metadata != nil || content.Metadata != nil {
		stored, numbered := v.Metadata.Property(versionProperty)
		if !numbered {
			stored = strconv.Itoa(v.Number)
		}
		sent, sentNumbered := content.Metadata.Property(versionProperty)
		if sentNumbered && sent != stored {
			return false
		}
		// Empty metadata differs from none: it is how inheriting is stopped.
		if !numbered && !sentNumbered && (v.Metadata == nil) != (content.Metadata == nil) {
			return false
		}
		if !reflect.DeepEqual(withoutVersion(v.Metadata), withoutVersion(content.Metadata)) {
			return false
		}
	}
	return v.RuleSet == content.RuleSet || reflect.DeepEqual(v.RuleSet, content.RuleSet)
}
