package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/judge"
)

// LeastLevel is a compatibility level that some subjects must meet whatever their
// own config says. Only the top admin, who has the Admin right on all subjects of
// all contexts, can change it or make an exception to it.
//
// It counts soft-deleted versions too, and ignores compatibility groups and the
// subject's own policy, since each of those would be a way round it.
type LeastLevel struct {
	// Subjects is a pattern in which * is any run of characters. It applies in every
	// context, unless it starts with one, as in ":.eu:orders-*" or ":.:orders-*".
	Subjects string        `json:"subjects"`
	Level    compat.Level  `json:"level"`
	Policy   compat.Policy `json:"policy,omitempty"`
}

func (l LeastLevel) matches(subject string) bool {
	context, name := subjectname.Split(subject)
	patternContext, pattern := subjectname.Split(l.Subjects)
	anyContext := pattern == l.Subjects
	return name != "" && (anyContext || subjectname.Match(patternContext, context)) && subjectname.Match(pattern, name)
}

// LeastLevels lists the least levels by pattern. Like the top level's config, they
// are for everyone to read.
func (c Caller) LeastLevels() []LeastLevel { return slices.Clone(leastLevels.in(c.state())) }

// SetLeastLevel stores the least level of a pattern. The level NONE removes it.
func (c Caller) SetLeastLevel(ctx context.Context, least LeastLevel) error {
	err := c.require(Admin, subjectname.AllContexts)
	if err != nil {
		return err
	}
	least.Subjects = strings.TrimPrefix(least.Subjects, subjectname.AllContexts)
	if err := validateSubject(least.Subjects); err != nil {
		return err
	}
	if least.Level, err = parseLevel(least.Level); err != nil {
		return err
	}
	if least.Policy, err = parsePolicy(least.Policy); err != nil {
		return err
	}
	return c.write(ctx, func(s *state) ([]entry, error) {
		switch {
		case least.Level == compat.None:
			return leastLevels.without(s, least), nil
		case slices.Contains(leastLevels.in(s), least):
			return nil, nil
		}
		return leastLevels.with(s, least), nil
	})
}

// leastLevelsOf returns those that match a subject or any alias of it.
func (s *state) leastLevelsOf(subject string) (matching []LeastLevel) {
	all := leastLevels.in(s)
	if len(all) == 0 {
		return nil
	}
	names := []string{subject}
	for scope, config := range s.configs.Scan {
		if config.Alias != "" && s.dealias(scope) == subject {
			names = append(names, scope)
		}
	}
	for _, least := range all {
		if slices.ContainsFunc(names, least.matches) {
			matching = append(matching, least)
		}
	}
	return matching
}

// leastRequirements returns what a subject's least levels ask of a new version
// beyond the subject's own requirement.
func (s *state) leastRequirements(subject string, own requirement) (further []requirement) {
	for _, least := range s.leastLevelsOf(subject) {
		histories := [][]*Version{s.versions(subject, isAny)}
		if all := histories[0]; len(all) > 0 && !least.Level.Transitive() {
			// A soft delete makes an older version the latest, and records of both exist.
			newest, latest := all[len(all)-1], s.version(subject, Latest)
			histories = [][]*Version{{newest}}
			if latest != nil && latest != newest {
				histories = append(histories, []*Version{latest})
			}
		}
		options := own.options
		options.Level, options.Policy = least.Level, least.Policy
		note := fmt.Sprintf("The subjects %q have the least level %s, which counts soft-deleted versions too.", least.Subjects, least.Level)
		for _, earlier := range histories {
			if options != own.options || !slices.Equal(earlier, own.earlier) {
				further = append(further, requirement{options, earlier, note})
			}
		}
	}
	return further
}

// requireTopAdmin refuses an action that would get round a subject's least level,
// unless the subject has none or the top admin asks.
func (c Caller) requireTopAdmin(s *state, subject, action string) error {
	matching := s.leastLevelsOf(subject)
	if len(matching) == 0 || c.allows(Admin, subjectname.AllContexts) {
		return nil
	}
	return fail(CodeForbidden, "The subjects %q have the least level %s, so %s %q needs the admin right on all subjects of all contexts.",
		matching[0].Subjects, matching[0].Level, action, subject)
}

// requireLeastLevels refuses to give a subject a level that asks less than a least
// level does. It would have no effect, and would mislead whoever reads the config.
func (s *state) requireLeastLevels(subject string, level compat.Level) error {
	for _, least := range s.leastLevelsOf(subject) {
		if !judge.Covers(level, least.Level) {
			return fail(CodeNotPermitted, "Subject %s cannot have the level %s, because the subjects %q have the least level %s.", subject, level, least.Subjects, least.Level)
		}
	}
	return nil
}
