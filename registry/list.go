package registry

import (
	"iter"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// subjectsMatching yields, in order, the subjects that a subjectPrefix selects:
// "ord" in the default context, ":.eu:ord" in one, ":*:ord" in all.
func (s *state) subjectsMatching(prefix string) iter.Seq2[string, versionCounts] {
	prefix, everywhere := strings.CutPrefix(subjectname.Clean(prefix), subjectname.AllContexts)
	start, wanted := prefix, subjectname.Context(prefix)
	if everywhere {
		start = ""
	}
	return func(yield func(string, versionCounts) bool) {
		for subject, counts := range s.subjectsFrom(start) {
			context, name := subjectname.Split(subject)
			if everywhere && strings.HasPrefix(name, prefix) || !everywhere && context == wanted {
				if !yield(subject, counts) {
					return
				}
			}
		}
	}
}

// Subjects yields, in order, the readable subjects that a prefix selects, and
// whether each has a live version. A prefix looks in the default context unless
// it starts with another, as in ":.eu:", or with ":*:" for all.
func (c Caller) Subjects(prefix string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for subject, counts := range c.state().subjectsMatching(prefix) {
			if c.allows(Read, subject) && !yield(subject, counts.live > 0) {
				return
			}
		}
	}
}

// Schemas yields the live versions of those subjects, by subject and number.
// deleted includes the soft-deleted, and latestOnly keeps each subject's highest.
func (c Caller) Schemas(prefix string, deleted, latestOnly bool) iter.Seq[*Version] {
	keep := func(v *Version) bool { return deleted || !v.Deleted }
	return func(yield func(*Version) bool) {
		s := c.state()
		for subject := range s.subjectsMatching(prefix) {
			if !c.allows(Read, subject) {
				continue
			}
			if latestOnly {
				if v := first(s.newestFirst(subject), keep); v != nil && !yield(v) {
					return
				}
				continue
			}
			for _, v := range s.versions(subject, keep) {
				if !yield(v) {
					return
				}
			}
		}
	}
}

// Aliases maps each subject that has readable aliases to their sorted names.
func (c Caller) Aliases() map[string][]string {
	s := c.state()
	aliases := map[string][]string{}
	for scope := range s.configs.Scan {
		if target := s.dealias(scope); target != scope && c.allows(Read, scope) && c.allows(Read, target) {
			aliases[target] = append(aliases[target], scope)
		}
	}
	return aliases
}

// Contexts lists the default context, and then the others in which the caller
// may read something.
func (c Caller) Contexts() []string {
	others := slices.DeleteFunc(c.state().contexts.Keys(), func(context string) bool {
		for range c.Subjects(subjectname.Whole(context)) {
			return context == subjectname.DefaultContext
		}
		return context == subjectname.DefaultContext || !c.allows(Read, subjectname.Whole(context))
	})
	return append([]string{subjectname.DefaultContext}, others...)
}
