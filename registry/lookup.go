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
	p, err := c.propose(request)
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
		found, err := p.lookup(s, subject, keep)
		if found != nil {
			return found, nil
		}
		for _, namesake := range c.namesakes(s, subject) {
			if found, _ := p.lookup(s, namesake, keep); found != nil {
				return found, nil
			}
		}
		switch {
		case err != nil:
			return nil, err
		case !s.exists(subject, deleted):
			return nil, subjectNotFound(subject)
		}
		return nil, fail(CodeSchemaNotFound, "Schema not found.%s", p.nearest(s, subject, keep))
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

// lookup searches for the request as it is, and then as a register would complete it.
func (p *proposal) lookup(s *state, subject string, keep func(*Version) bool) (*Version, error) {
	config, _ := p.caller.registry.effectiveConfig(s, subject)
	mode, _ := s.effectiveMode(subject)
	found, err := p.findAsSent(s, subject, &config, config.normalizes(p.Normalize, mode), keep)
	if found != nil || err != nil {
		return found, err
	}
	metadata, rules, _ := p.inherited(s.version(subject, Latest), &config)
	return p.find(s, subject, p.draft, p.draft.content(metadata, rules), keep), nil
}

// findAsSent returns the version that holds the request, or nil after leaving
// its parse in p.draft.
func (p *proposal) findAsSent(s *state, subject string, config *Config, normalize bool, keep func(*Version) bool) (*Version, error) {
	if p.draft == nil && !normalize {
		// A text that is sent as it is stored needs no parse.
		content := newContent(p.Definition)
		if v := s.holding(subject, content, keep); v != nil {
			p.remember(content, normalize)
			return v, nil
		}
	}
	draft, err := p.parse(s, subjectname.Context(subject), &p.Definition, config, normalize)
	if err != nil {
		return nil, err
	}
	content := draft.content(p.Metadata, p.RuleSet)
	p.remember(content, normalize)
	return p.find(s, subject, draft, content, keep), nil
}

// holding returns the subject's newest version with this very content, or nil.
func (s *state) holding(subject string, content *Content, keep func(*Version) bool) *Version {
	return first(s.byGUID.ofSubject(guidKey(content.GUID), subject, maxNumber), func(v *Version) bool { return keep(v) && v.holds(content) })
}

// find returns the subject's newest version with this very content, or else its
// newest equivalent one, or nil.
func (p *proposal) find(s *state, subject string, draft *draft, content *Content, keep func(*Version) bool) *Version {
	if same := s.holding(subject, content, keep); same != nil {
		return same
	}
	return first(s.newestFirst(subject), func(v *Version) bool { return keep(v) && p.equivalent(s, v, draft, content) })
}

// holds reports whether content is what the version's ID stands for.
func (v *Version) holds(content *Content) bool {
	return v.GUID == content.GUID && (v.equal(&content.Definition) || v.storedGUID && v.Type == content.Type && v.Text == content.Text)
}

// equivalent is looser than holds: texts are compared once parsed, a request
// without references may match a version that has some, and confluent:version
// need not be on both sides.
func (p *proposal) equivalent(s *state, v *Version, draft *draft, content *Content) bool {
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
	if v.RuleSet != content.RuleSet && !reflect.DeepEqual(v.RuleSet, content.RuleSet) {
		return false
	}
	if stored, ok := p.caller.storedIdentity(s, v); ok && stored == draft.storedIdentity() {
		return true
	}
	if v.sortedKeys {
		schema, err := p.caller.parse(s, v)
		return err == nil && schema.Normalized() == draft.schema.Normalized()
	}
	return false
}
