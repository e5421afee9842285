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
	err = c.write(ctx, func(s *state) (entries []entry, err error) {
		deleted, entries, err = c.deleteVersion(s, name, number, permanent)
		return entries, err
	})
	return deleted, err
}

func (c Caller) deleteVersion(s *state, name string, number int, permanent bool) (deleted int, _ []entry, _ error) {
	subject, err := c.resolve(s, rightToDelete(permanent), name)
	if err != nil {
		return deleted, nil, err
	}
	v := s.version(subject, number)
	switch {
	case v == nil && !s.exists(subject, true):
		return deleted, nil, subjectNotFound(subject)
	case v == nil:
		return deleted, nil, versionNotFound(number)
	case v.Deleted && !permanent:
		return deleted, nil, fail(CodeVersionSoftDeleted, "Subject '%s' Version %d was soft deleted. Set permanent=true to delete permanently.", subject, v.Number)
	}
	if err := s.requireWritable(subject); err != nil {
		return deleted, nil, err
	}
	if err := c.requireUnreferenced(s, v, func(referrer *Version) bool { return permanent || !referrer.Deleted }); err != nil {
		return deleted, nil, err
	}
	deleted = v.Number
	if counts, _ := s.subjects.Get(subject); !permanent && counts.live == 1 {
		err = s.requireUnassociated(subject, CodeNoLiveVersion)
	}
	if !permanent {
		marked := *v
		marked.Deleted = true
		return deleted, []entry{versionEntry(&marked)}, err
	}
	if !v.Deleted {
		return deleted, nil, fail(CodeVersionNotSoftDeleted, "Subject '%s' Version %d was not deleted first before being permanently deleted.", subject, v.Number)
	}
	return deleted, s.removalOf(subject, []*Version{v}), c.requireRemovable(s, subject)
}

// DeleteSubject soft-deletes a subject's live versions, or with permanent removes
// a subject that has none. It returns the numbers of the versions concerned.
func (c Caller) DeleteSubject(ctx context.Context, name string, permanent bool) (deleted []int, err error) {
	err = c.write(ctx, func(s *state) (entries []entry, err error) {
		deleted, entries, err = c.deleteSubject(s, name, permanent)
		return entries, err
	})
	return deleted, err
}

func (c Caller) deleteSubject(s *state, name string, permanent bool) (deleted []int, _ []entry, _ error) {
	subject, err := c.resolve(s, rightToDelete(permanent), name)
	switch {
	case err != nil:
		return deleted, nil, err
	case !s.exists(subject, true):
		return deleted, nil, subjectNotFound(subject)
	case !s.exists(subject, permanent):
		return deleted, nil, fail(CodeSubjectSoftDeleted, "Subject '%s' was soft deleted. Set permanent=true to delete permanently.", subject)
	}
	if err := cmp.Or(s.requireWritable(subject), s.requireUnassociated(subject, CodeSubjectAssociated)); err != nil {
		return deleted, nil, err
	}
	concerned := func(v *Version) bool { return permanent || !v.Deleted }
	versions := s.versions(subject, concerned)
	for _, v := range versions {
		if err := c.requireUnreferenced(s, v, func(referrer *Version) bool { return referrer.Subject != subject && concerned(referrer) }); err != nil {
			return deleted, nil, err
		}
		if permanent && !v.Deleted {
			return deleted, nil, fail(CodeSubjectNotSoftDeleted, "Subject '%s' was not deleted first before being permanently deleted.", subject)
		}
		deleted = append(deleted, v.Number)
	}
	if permanent {
		return deleted, s.removalOf(subject, versions), c.requireRemovable(s, subject)
	}
	// Compaction keeps only this record, so it must cover what earlier ones did.
	highest := first(s.newestFirst(subject), func(v *Version) bool { return !v.Deleted || v.deletedWithSubject })
	return deleted, []entry{scopeEntry(deleteSubjectKind, subject, highest.Number)}, nil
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
