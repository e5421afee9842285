package registry

import (
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
)

// RequirePrimary fails while the registry is a standby. A standby is a copy of
// another registry, and takes no write but the restores that keep it in step.
func (c Caller) RequirePrimary() error { return c.state().requirePrimary() }

func (s *state) requirePrimary() error {
	role, _ := s.modes.Get(kanonapi.StandbyScope)
	if role != ReadOnly {
		return nil
	}
	return fail(CodeNotPermitted, "The registry is a read-only standby of another; write to that one, or open this one with 'kanon promote'.")
}

// onPrimary makes a decision refuse every change while the registry is a standby,
// and any change to its role. What changes nothing, such as registering a known
// schema, is still answered.
func onPrimary(decide decision) decision {
	return func(s *state) ([]entry, error) {
		entries, err := decide(s)
		if err != nil || len(entries) == 0 {
			return nil, err
		}
		for _, e := range entries {
			if e.key.subject == kanonapi.StandbyScope || e.key.kind == schemaKind && e.isOwnNote() {
				return nil, fail(CodeInvalidSubject, "The subject %q is invalid: that name is reserved.", e.key.subject)
			}
		}
		if err := s.requirePrimary(); err != nil {
			return nil, err
		}
		return entries, nil
	}
}

// isOwnNote reports whether an entry is about this registry itself, such as its
// role. A copy of the registry must not inherit that.
func (e entry) isOwnNote() bool { return subjectname.Context(e.key.subject) == kanonapi.OwnContext }
