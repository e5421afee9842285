package migrate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/kanon/kanon/internal/client/remote"
)

func (m *migration) isMissing(key remote.Key) bool {
	_, exists := m.target.Versions[key]
	return !exists
}

func (m *migration) needsDelete(key remote.Key) bool {
	return m.source.Versions[key].Deleted && !m.target.Versions[key].Deleted
}

// copyVersions imports what is referred to before its referrers, and deletes in
// the other direction. Deleting comes last because importing an ID removes the
// subject's soft-deleted versions that have it too. The exception is a version
// with a live referrer, which can only be deleted before that arrives.
func (m *migration) copyVersions(ctx context.Context) error {
	pinned := m.source.reachedFromLive()
	waves := m.source.waves()
	var done atomic.Int64
	for _, wave := range waves {
		err := eachInSubjectOrder(ctx, wave, func(ctx context.Context, v remote.Version) error {
			defer m.Progress("Copying versions", done.Add(1), int64(len(m.source.Versions)))
			if err := m.importVersion(ctx, v); err != nil || !pinned[v.Key()] {
				return err
			}
			return m.deleteVersion(ctx, v)
		})
		if err != nil {
			return err
		}
	}
	for _, wave := range slices.Backward(waves) {
		wave = slices.DeleteFunc(wave, func(v remote.Version) bool { return pinned[v.Key()] })
		if err := eachInSubjectOrder(ctx, wave, m.deleteVersion); err != nil {
			return err
		}
	}
	return nil
}

func (m *migration) importVersion(ctx context.Context, v remote.Version) error {
	if !m.isMissing(v.Key()) {
		return nil
	}
	_, err := m.To.Register(ctx, v, false)
	if err == nil {
		m.copied.Add(1)
	}
	return m.tolerate(err, "importing %v", v.Key())
}

func (m *migration) deleteVersion(ctx context.Context, v remote.Version) error {
	if !m.needsDelete(v.Key()) {
		return nil
	}
	return m.tolerate(remote.UnlessAbsent(m.To.DeleteVersion(ctx, v.Key(), false)), "soft-deleting %v", v.Key())
}

// eachInSubjectOrder works on several subjects at once, and on each one's
// versions in turn.
func eachInSubjectOrder(ctx context.Context, versions []remote.Version, do func(context.Context, remote.Version) error) error {
	bySubject := make(map[string][]remote.Version)
	for _, v := range versions {
		bySubject[v.Subject] = append(bySubject[v.Subject], v)
	}
	subjects := slices.SortedFunc(maps.Values(bySubject), func(a, b []remote.Version) int { return cmp.Compare(a[0].ID, b[0].ID) })
	return remote.Each(ctx, subjects, func(ctx context.Context, versions []remote.Version) error {
		for _, v := range versions {
			if err := do(ctx, v); err != nil {
				return err
			}
		}
		return nil
	})
}

// waves groups versions so that each refers only to those of earlier waves.
func (s *Snapshot) waves() [][]remote.Version {
	depths := make(map[remote.Key]int)
	var depthOf func(remote.Key) int
	depthOf = func(key remote.Key) int {
		if _, known := depths[key]; !known {
			depths[key] = 0 // This ends a cycle, whose members the target will refuse.
			v := s.Versions[key]
			for _, reference := range v.References {
				depths[key] = max(depths[key], depthOf(v.Target(reference))+1)
			}
		}
		return depths[key]
	}
	var waves [][]remote.Version
	for _, key := range s.Versions.Keys() {
		depth := depthOf(key)
		for len(waves) <= depth {
			waves = append(waves, nil)
		}
		waves[depth] = append(waves[depth], s.Versions[key])
	}
	return waves
}

// reachedFromLive returns the versions that a live one refers to directly.
func (s *Snapshot) reachedFromLive() map[remote.Key]bool {
	reached := make(map[remote.Key]bool)
	for _, v := range s.Versions {
		for _, reference := range v.References {
			if !v.Deleted {
				reached[v.Target(reference)] = true
			}
		}
	}
	return reached
}
