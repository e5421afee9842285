package registry

import (
	"cmp"
	"context"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
)

func rightToDelete(permanent bool) Right {
	if permanent {
		return Admin
	}
	return Write
}

// DeleteVersion soft-deletes a version, or with permanent removes one that is
// soft-deleted. It returns the version's number.
func (c Caller) DeleteVersion(ctx context.Context, name string, number int, permanent bool) (deleted int, err error) {
	err = c.write(ctx, func(s *state) ([]entry, error) {
		subject, err := c.resolve(s, rightToDelete(permanent), name)
		if err != nil {
			return nil, err
		}
		v := s.version(subject, number)
		switch {
		case v == nil && !s.exists(subject, true):
			return nil, subjectNotFound(subject)
		case v == nil:
			return nil, versionNotFound(number)
		case v.Deleted && !permanent:
			return nil, fail(CodeVersionSoftDeleted, "Subject '%s' Version %d was soft deleted. Set permanent=true to delete permanently.", subject, v.Number)
		}
		if err := s.requireWritable(subject); err != nil {
			return nil, err
		}
		if err := c.requireUnreferenced(s, v, func(referrer *Version) bool { return permanent || !referrer.Deleted }); err != nil {
			return nil, err
		}
		deleted = v.Number
		if counts, _ := s.subjects.Get(subject); !permanent && counts.live == 1 {
			err = s.requireUnassociated(subject, CodeNoLiveVersion)
		}
		if !permanent {
			marked := *v
			marked.Deleted = true
			return []entry{versionEntry(&marked)}, err
		}
		if !v.Deleted {
			return nil, fail(CodeVersionNotSoftDeleted, "Subject '%s' Version %d was not deleted first before being permanently deleted.", subject, v.Number)
		}
		return s.removalOf(subject, []*Version{v}), c.requireRemovable(s, subject)
	})
	return deleted, err
}

// DeleteSubject soft-deletes a subject's live versions, or with permanent removes
// a subject that has none. It returns the numbers of the versions concerned.
func (c Caller) DeleteSubject(ctx context.Context, name string, permanent bool) (deleted []int, err error) {
	err = c.write(ctx, func(s *state) ([]entry, error) {
		subject, err := c.resolve(s, rightToDelete(permanent), name)
		switch {
		case err != nil:
			return nil, err
		case !s.exists(subject, true):
			return nil, subjectNotFound(subject)
		case !s.exists(subject, permanent):
			return nil, fail(CodeSubjectSoftDeleted, "Subject '%s' was soft deleted. Set permanent=true to delete permanently.", subject)
		}
		if err := cmp.Or(s.requireWritable(subject), s.requireUnassociated(subject, CodeSubjectAssociated)); err != nil {
			return nil, err
		}
		concerned := func(v *Version) bool { return permanent || !v.Deleted }
		versions := s.versions(subject, concerned)
		deleted = nil
		for _, v := range versions {
			if err := c.requireUnreferenced(s, v, func(referrer *Version) bool { return referrer.Subject != subject && concerned(referrer) }); err != nil {
				return nil, err
			}
			if permanent && !v.Deleted {
				return nil, fail(CodeSubjectNotSoftDeleted, "Subject '%s' was not deleted first before being permanently deleted.", subject)
			}
			deleted = append(deleted, v.Number)
		}
		if permanent {
			return s.removalOf(subject, versions), c.requireRemovable(s, subject)
		}
		// Compaction keeps only this record, so it must cover what earlier ones did.
		highest := first(s.newestFirst(subject), func(v *Version) bool { return !v.Deleted || v.deletedWithSubject })
		return []entry{scopeEntry(deleteSubjectKind, subject, highest.Number)}, nil
	})
	return deleted, err
}

// requireUnreferenced refuses if a version that blocks refers to target.
func (c Caller) requireUnreferenced(s *state, target *Version, blocks func(referrer *Version) bool) error {
	referrer := first(s.referrers(target), blocks)
	switch {
	case referrer == nil:
		return nil
	case !c.allows(Read, referrer.Subject):
		return fail(CodeReferenced, "One or more references exist to version %d of subject %s.", target.Number, target.Subject)
	}
	return fail(CodeReferenced, "One or more references exist to version %d of subject %s, among them version %d of %s.", target.Number, target.Subject, referrer.Number, referrer.Subject)
}

// requireRemovable refuses to erase history that a least level is checked against.
func (c Caller) requireRemovable(s *state, subject string) error {
	return c.requireTopAdmin(s, subject, "permanently deleting versions of")
}

// removalOf returns the tombstones for some of a subject's versions, and for its
// settings if none is left.
func (s *state) removalOf(subject string, versions []*Version) (entries []entry) {
	for _, v := range slices.Backward(versions) {
		entries = append(entries, versionTombstone(v))
	}
	if counts, _ := s.subjects.Get(subject); counts.all > len(versions) {
		return entries
	}
	for _, kind := range []*kind{modeKind, configKind} {
		if _, held := s.entryAt(entryKey{kind: kind, subject: subject}); held {
			entries = append(entries, tombstone(kind, subject))
		}
	}
	return append(entries, strictSubjects.without(s, subject)...)
}

// DeleteContext removes a context that has no versions. Its IDs are not given again.
func (c Caller) DeleteContext(ctx context.Context, name string) error {
	if err := c.require(Admin, subjectname.Whole(name)); err != nil {
		return err
	}
	return c.write(ctx, func(s *state) ([]entry, error) {
		for range s.subjectsMatching(subjectname.Join(name, "")) {
			return nil, fail(CodeContextNotEmpty, "The context %s is not empty.", name)
		}
		if _, listed := s.contexts.Get(name); !listed {
			return nil, nil
		}
		return []entry{tombstone(contextKind, name)}, nil
	})
}
