package registry

import (
	"cmp"
	"context"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// UndeleteSubject takes back a soft delete of a whole subject, and returns the
// numbers of the versions that are live again, with the IDs that they had. Versions
// that were deleted one by one stay deleted, unless the subject has no others.
func (c Caller) UndeleteSubject(ctx context.Context, name string) ([]int, error) {
	return c.undelete(ctx, name, func(s *state, subject string) ([]*Version, error) {
		versions := s.versions(subject, func(v *Version) bool { return v.deletedWithSubject })
		switch {
		case len(versions) > 0:
			return versions, nil
		case s.exists(subject, false):
			return nil, fail(CodeSubjectNotSoftDeleted, "Subject '%s' is not deleted. Versions that were deleted one by one are undeleted one by one.", subject)
		}
		return s.versions(subject, isAny), nil
	})
}

// UndeleteVersion makes a soft-deleted version live again, with its number and ID.
// Latest stands for the highest soft-deleted one. It returns the version's number.
func (c Caller) UndeleteVersion(ctx context.Context, name string, number int) (int, error) {
	numbers, err := c.undelete(ctx, name, func(s *state, subject string) ([]*Version, error) {
		v := s.version(subject, number)
		if number == Latest {
			v = cmp.Or(first(s.newestFirst(subject), func(v *Version) bool { return v.Deleted }), v)
		}
		switch {
		case v == nil:
			return nil, versionNotFound(number)
		case !v.Deleted:
			return nil, fail(CodeVersionNotSoftDeleted, "Subject '%s' Version %d is not deleted.", subject, v.Number)
		}
		return []*Version{v}, nil
	})
	if err != nil {
		return 0, err
	}
	return numbers[0], nil
}

// undelete writes the chosen versions again as live ones. It runs no compatibility
// check: it puts back history that records may already depend on.
func (c Caller) undelete(ctx context.Context, name string, choose func(s *state, subject string) ([]*Version, error)) (numbers []int, err error) {
	err = c.write(ctx, func(s *state) (entries []entry, err error) {
		subject, err := c.resolve(s, Write, name)
		if err != nil {
			return nil, err
		}
		if !s.exists(subject, true) {
			return nil, subjectNotFound(subject)
		}
		versions, err := choose(s, subject)
		if err != nil {
			return nil, err
		}
		if err := s.requireWritable(subject); err != nil {
			return nil, err
		}
		numbers = nil
		for _, v := range versions {
			for _, reference := range v.References {
				target := s.version(subjectname.In(v.context, reference.Subject), reference.Version)
				if target != nil && target.Deleted && !slices.Contains(versions, target) {
					return nil, fail(CodeInvalidSchema, "Version %d of subject %s refers to version %d of %s, which is deleted; undelete that first.", v.Number, subject, target.Number, target.Subject)
				}
			}
			live := *v
			live.Deleted, live.deletedWithSubject = false, false
			entries, numbers = append(entries, versionEntry(&live)), append(numbers, v.Number)
		}
		return entries, nil
	})
	return numbers, err
}
