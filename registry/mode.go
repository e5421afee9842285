package registry

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// Mode says which writes a scope takes.
type Mode string

// The modes. ReadOnlyOverride acts as ReadOnly, and Forward as Import.
const (
	ReadWrite        Mode = "READWRITE"
	ReadOnly         Mode = "READONLY"
	ReadOnlyOverride Mode = "READONLY_OVERRIDE"
	Import           Mode = "IMPORT"
	Forward          Mode = "FORWARD"
)

func parseMode(name string) (Mode, error) {
	mode := Mode(strings.ToUpper(name))
	if !slices.Contains([]Mode{ReadWrite, ReadOnly, ReadOnlyOverride, Import, Forward}, mode) {
		return "", fail(CodeInvalidMode, "Invalid mode %q; the modes are READWRITE, READONLY and IMPORT.", name)
	}
	return mode, nil
}

func (m Mode) imports() bool { return m == Import || m == Forward }

func (m Mode) requireWritable(scope string) error {
	if m != ReadOnly && m != ReadOnlyOverride {
		return nil
	}
	if scope == "" {
		return fail(CodeNotPermitted, "The registry is in read-only mode.")
	}
	return fail(CodeNotPermitted, "Subject %s is in read-only mode.", scope)
}

func (s *state) effectiveMode(scope string) (Mode, Origin) {
	mode, origin := inheritedFrom(s.modes, scope)
	return cmp.Or(mode, ReadWrite), origin
}

func (s *state) requireWritable(scope string) error {
	mode, _ := s.effectiveMode(scope)
	return mode.requireWritable(scope)
}

// Mode returns the mode stored for a scope. The top level and the global context
// always have one.
func (c Caller) Mode(name string) (Mode, error) {
	scope, err := c.scope(Read, name)
	if err != nil {
		return "", err
	}
	mode, stored := c.state().modes.Get(scope)
	if !stored && !subjectname.ShowsDefaults(scope) {
		return "", fail(CodeNoMode, "Subject '%s' does not have subject-level mode configured.", scope)
	}
	return cmp.Or(mode, ReadWrite), nil
}

// EffectiveMode returns the mode that applies to a scope.
func (c Caller) EffectiveMode(name string) (Mode, Origin, error) {
	scope, err := c.scope(Read, name)
	if err != nil {
		return "", Origin{}, err
	}
	mode, origin := c.state().effectiveMode(scope)
	return mode, origin, nil
}

// SetMode stores a scope's mode. Unless forced, entering IMPORT needs a scope
// without live versions, and removes its soft-deleted ones.
func (c Caller) SetMode(ctx context.Context, name string, mode Mode, force bool) error {
	scope, err := c.scope(Admin, name)
	if err = cmp.Or(err, validateScope(scope)); err != nil {
		return err
	}
	if mode, err = parseMode(string(mode)); err != nil {
		return err
	}
	if mode == Forward && scope != globalScope {
		return fail(CodeInvalidMode, "The mode FORWARD can only be set on %s.", globalScope)
	}
	// Imports choose IDs, which all subjects of a context share.
	if mode.imports() {
		if err := c.require(Admin, subjectname.Whole(subjectname.Context(scope))); err != nil {
			return err
		}
	}
	return c.write(ctx, func(s *state) (entries []entry, err error) {
		current, origin := s.effectiveMode(scope)
		if current == mode && origin == (Origin{scope, true}) {
			return nil, nil
		}
		if mode.imports() && !current.imports() && !force {
			if entries, err = c.clearForImport(s, scope); err != nil {
				return nil, err
			}
		}
		return append(entries, scopeEntry(modeKind, scope, mode)), nil
	})
}

func (c Caller) clearForImport(s *state, scope string) (entries []entry, err error) {
	cleared := scope
	if scope == globalScope {
		cleared = ""
	}
	versions := s.versionsInScope(cleared)
	if slices.ContainsFunc(versions, isLive) {
		return nil, fail(CodeNotPermitted, "Cannot import since found existing subjects; force=true imports beside them.")
	}
	for _, v := range slices.Backward(versions) {
		// Whatever stops a permanent delete stops this too, but for the mode that is being replaced.
		err := cmp.Or(c.requireUnreferenced(s, v, isAny), c.requireRemovable(s, v.Subject))
		if mode, origin := s.effectiveMode(v.Subject); v.Subject != scope && origin.Scope != scope {
			err = cmp.Or(err, mode.requireWritable(v.Subject))
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, versionTombstone(v))
	}
	return append(entries, scopeEntry(clearSubjectKind, scope, nil)), nil
}

// DeleteMode removes a scope's mode and returns what it was. On a context,
// recursive also removes the modes of its subjects, even if it has none itself.
func (c Caller) DeleteMode(ctx context.Context, name string, recursive bool) (before Mode, err error) {
	scope, err := c.scope(Admin, name)
	if err != nil {
		return "", err
	}
	context, subject := subjectname.Split(scope)
	err = c.write(ctx, func(s *state) (entries []entry, err error) {
		mode, stored := s.modes.Get(scope)
		before = mode
		switch {
		case stored:
			entries = append(entries, tombstone(modeKind, scope))
		case subjectname.ShowsDefaults(scope):
			before = ReadWrite
		case !recursive:
			return nil, subjectNotFound(scope)
		}
		if recursive && subject == "" {
			for other := range s.modes.Scan {
				if other != scope && subjectname.Context(other) == context {
					entries = append(entries, tombstone(modeKind, other))
				}
			}
		}
		return entries, nil
	})
	return before, err
}
