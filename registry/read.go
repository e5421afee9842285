package registry

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// Version returns one version of a subject; deleted lets that be a soft-deleted
// one. A plain subject is also tried in the other contexts.
func (c Caller) Version(ctx context.Context, name string, number int, deleted bool) (*Version, error) {
	return readSubject(ctx, c, func(s *state) (*Version, error) {
		subject, err := c.resolve(s, Read, name)
		if err != nil {
			return nil, err
		}
		if v := s.version(subject, number); v != nil && (deleted || !v.Deleted) {
			return v, nil
		}
		for _, namesake := range c.standIns(s, subject) {
			if v := s.version(namesake, number); v != nil && (deleted || !v.Deleted) {
				return v, nil
			}
		}
		if !s.exists(subject, deleted) {
			return nil, subjectNotFound(subject)
		}
		return nil, versionNotFound(number)
	})
}

// Versions returns all of a subject's versions, oldest first. Unless deleted is
// set, a subject without a live one is not found.
func (c Caller) Versions(ctx context.Context, name string, deleted bool) ([]*Version, error) {
	return readSubject(ctx, c, func(s *state) ([]*Version, error) {
		subject, err := c.resolve(s, Read, name)
		if err != nil {
			return nil, err
		}
		if !s.exists(subject, deleted) {
			return nil, subjectNotFound(subject)
		}
		return s.versions(subject, isAny), nil
	})
}

// LatestWith returns the subject's newest version that has all the properties.
func (c Caller) LatestWith(ctx context.Context, name string, properties map[string]string, deleted bool) (*Version, error) {
	versions, err := c.Versions(ctx, name, deleted)
	if err != nil {
		return nil, err
	}
	for _, v := range slices.Backward(versions) {
		matches := deleted || !v.Deleted
		for key, wanted := range properties {
			value, has := v.Metadata.Property(key)
			matches = matches && has && value == wanted
		}
		if matches {
			return v, nil
		}
	}
	return nil, fail(CodeSchemaNotFound, "No version of subject '%s' has that metadata.", name)
}

// ByID returns a version that holds an ID, a live one if it can. The hint may be
// a context, a qualified subject that must hold the ID, or a plain subject that
// is tried in every context and then ignored.
func (c Caller) ByID(ctx context.Context, id int, hint string) (*Version, error) {
	return readID(ctx, c, func(s *state) (*Version, error) { return c.byID(s, id, hint) })
}

func (c Caller) byID(s *state, id int, hint string) (*Version, error) {
	subject := s.dealias(subjectname.Clean(hint))
	context, name := subjectname.Split(subject)
	if name != "" {
		if v, _ := c.pick(s.byID.ofSubject(uint64(id), subject, maxNumber)); v != nil {
			return v, nil
		}
		for _, namesake := range c.namesakes(s, subject) {
			if v, _ := c.pick(s.byID.ofSubject(uint64(id), namesake, maxNumber)); v != nil {
				return v, nil
			}
		}
		if context != subjectname.DefaultContext {
			if err := c.require(Read, subject); err != nil {
				return nil, err
			}
			return nil, fail(CodeSchemaNotFound, "Schema %d not found in subject '%s'.", id, subject)
		}
	}
	v, err := c.pick(s.holders(context, id))
	if v == nil && err == nil {
		err = fail(CodeSchemaNotFound, "Schema %d not found.", id)
	}
	return v, err
}

// pick returns the first readable version that is live, or else deleted. It
// refuses if there are only others, and returns neither if there are none.
func (c Caller) pick(versions iter.Seq[*Version]) (picked *Version, err error) {
	hidden := false
	for v := range versions {
		switch {
		case !c.allows(Read, v.Subject):
			hidden = true
		case !v.Deleted:
			return v, nil
		case picked == nil:
			picked = v
		}
	}
	if picked == nil && hidden {
		return nil, fail(CodeForbidden, "This needs the read right on a subject that holds the schema.")
	}
	return picked, nil
}

// Holders returns one version of each subject that holds an ID; deleted includes
// the soft-deleted. The hint is as for ByID.
func (c Caller) Holders(ctx context.Context, id int, hint string, deleted bool) ([]*Version, error) {
	return readID(ctx, c, func(s *state) (holders []*Version, err error) {
		found, err := c.byID(s, id, hint)
		if err != nil {
			return nil, err
		}
		for v := range s.holders(found.context, id) {
			switch last := len(holders) - 1; {
			case v.Deleted && !deleted || !c.allows(Read, v.Subject):
			case last >= 0 && holders[last].Subject == v.Subject:
				holders[last] = v
			default:
				holders = append(holders, v)
			}
		}
		return holders, nil
	})
}

func (s *state) withGUID(guid GUID) iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		for v := range s.byGUID.from(guidKey(guid), "") {
			if v.GUID == guid && !yield(v) {
				return
			}
		}
	}
}

// ByGUID returns a version, from any context, whose content has the GUID.
func (c Caller) ByGUID(ctx context.Context, guid GUID) (*Version, error) {
	return readID(ctx, c, func(s *state) (*Version, error) {
		v, err := c.pick(s.withGUID(guid))
		if v == nil && err == nil {
			err = fail(CodeSchemaNotFound, "Schema %s not found.", guid)
		}
		return v, err
	})
}

// IDsOf returns, for each context that has the GUID, a version with its current ID.
func (c Caller) IDsOf(guid GUID) (versions []*Version) {
	for v := range c.state().withGUID(guid) {
		switch last := len(versions) - 1; {
		case !c.allows(Read, v.Subject):
		case last < 0 || versions[last].context != v.context:
			versions = append(versions, v)
		case v.offset > versions[last].offset:
			versions[last] = v
		}
	}
	return versions
}

// HighestID returns the highest ID ever given in a version's context.
func (c Caller) HighestID(v *Version) int { return c.state().highestID(v.context) }

// Referrers returns the readable versions that refer to target directly; deleted
// includes the soft-deleted.
func (c Caller) Referrers(target *Version, deleted bool) (referrers []*Version) {
	for v := range c.state().referrers(target) {
		if (deleted || !v.Deleted) && c.allows(Read, v.Subject) {
			referrers = append(referrers, v)
		}
	}
	return referrers
}

// subjectsFrom yields the subjects whose qualified name starts with prefix.
func (s *state) subjectsFrom(prefix string) iter.Seq2[string, versionCounts] {
	return func(yield func(string, versionCounts) bool) {
		s.subjects.Ascend(prefix, func(subject string, counts versionCounts) bool {
			return strings.HasPrefix(subject, prefix) && yield(subject, counts)
		})
	}
}
