// Package migrate copies one registry into another through Confluent's API. It
// works from the difference between the two and keeps no state of its own, so
// running it again finishes a copy that broke off, or catches up with the source.
package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kanon/kanon/internal/client/remote"
)

// Options describe a migration.
type Options struct {
	From, To *remote.Client
	// DryRun reads and compares, and writes nothing.
	DryRun   bool
	Progress func(stage string, done, total int64)
}

// Result is the outcome of a migration that ran to its end.
type Result struct {
	// Versions counts the source's, and Copied those that the target lacked.
	Versions int `json:"versions"`
	Copied   int `json:"copied"`
	// Conflicts, if there are any, kept the migration from writing at all.
	Conflicts []string `json:"conflicts,omitempty"`
	// Refusals are the writes that the target turned down.
	Refusals []string `json:"refusals,omitempty"`
	// Differences are what the target lacks afterwards, or in a dry run now.
	Differences []string `json:"differences,omitempty"`
	Notes       []string `json:"notes,omitempty"`
	// Verified says that both were read again and found to agree.
	Verified bool `json:"verified"`
}

type migration struct {
	Options
	comparison

	copied   atomic.Int64
	mu       sync.Mutex
	refusals []string
}

// Run copies what the target lacks. It never removes a version from the target.
func Run(ctx context.Context, options Options) (*Result, error) {
	m := &migration{Options: options}
	if err := m.compare(ctx, "Reading"); err != nil {
		return nil, err
	}
	result := &Result{Versions: len(m.source.versions), Conflicts: m.conflicts()}
	if len(result.Conflicts) > 0 {
		return result, nil
	}
	if !options.DryRun && len(m.differences()) > 0 {
		if err := m.copy(ctx); err != nil {
			return nil, fmt.Errorf("%w; run the command again to go on, as the target may hold part of the copy and subjects in IMPORT mode", err)
		}
		if err := m.compare(ctx, "Verifying"); err != nil {
			return nil, err
		}
	}
	slices.Sort(m.refusals)
	result.Versions, result.Copied, result.Refusals = len(m.source.versions), int(m.copied.Load()), m.refusals
	result.Differences = m.differences()
	if result.Verified = len(result.Differences) == 0; result.Verified {
		result.Notes = m.notes()
	}
	return result, nil
}

func (m *migration) compare(ctx context.Context, verb string) (err error) {
	if m.source, err = m.read(ctx, verb+" the source", m.From, nil); err == nil {
		m.target, err = m.read(ctx, verb+" the target", m.To, m.source.scopes())
	}
	return err
}

// copy puts every scope that it will write to into IMPORT mode, which also
// lifts READONLY, and gives each the source's mode last of all.
func (m *migration) copy(ctx context.Context) error {
	// First, so that nobody else can be given one of the source's IDs meanwhile.
	if m.target.isKanon && len(m.lowHighestIDs()) > 0 {
		if err := m.To.RaiseHighestIDs(ctx, m.source.highest); err != nil {
			return fmt.Errorf("reserving the source's IDs: %w", err)
		}
	}
	touched := m.touchedScopes()
	err := m.each(ctx, "Preparing", slices.Sorted(maps.Keys(touched)), func(ctx context.Context, scope string) error {
		if err := m.To.SetMode(ctx, scope, remote.ModeImport, true); err != nil {
			return fmt.Errorf("putting %s of the target into IMPORT mode: %w", describe(scope), err)
		}
		return m.liftAlias(ctx, scope)
	})
	if err == nil {
		err = m.copyVersions(ctx)
	}
	if err != nil {
		return err
	}
	return m.each(ctx, "Copying settings", m.source.scopes(), func(ctx context.Context, scope string) error {
		return m.copySettings(ctx, scope, touched[scope])
	})
}

func (m *migration) touchedScopes() map[string]bool {
	touched := make(map[string]bool)
	for key := range m.source.versions {
		if m.isMissing(key) || m.needsDelete(key) {
			touched[key.Subject] = true
		}
	}
	for scope := range m.source.settings {
		if m.configDiffers(scope) || m.strictDiffers(scope) {
			touched[scope] = true
		}
	}
	return touched
}

// liftAlias keeps a subject's versions from landing in the one that it stands for.
func (m *migration) liftAlias(ctx context.Context, scope string) error {
	if m.target.settings[scope].config.Text("alias") == "" {
		return nil
	}
	return m.To.SetConfig(ctx, scope, remote.Config{"alias": nil})
}

func (m *migration) isMissing(key remote.Key) bool {
	_, exists := m.target.versions[key]
	return !exists
}

func (m *migration) needsDelete(key remote.Key) bool {
	return m.source.versions[key].Deleted && !m.target.versions[key].Deleted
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
			defer m.Progress("Copying versions", done.Add(1), int64(len(m.source.versions)))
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

func (m *migration) copySettings(ctx context.Context, scope string, touched bool) error {
	want, have := m.source.settings[scope], m.target.settings[scope]
	var err error
	if touched && len(want.config) > 0 {
		changes := maps.Clone(want.config)
		for key := range have.config {
			changes[key] = want.config[key] // What the source lacks is cleared.
		}
		err = m.To.SetConfig(ctx, scope, changes)
	} else if m.configDiffers(scope) {
		err = m.To.DeleteConfig(ctx, scope)
	}
	if err == nil && m.strictDiffers(scope) {
		err = m.To.SetStrict(ctx, scope, want.strict)
	}
	if err = m.tolerate(err, "copying the config of %s", describe(scope)); err != nil || !touched && !m.modeDiffers(scope) {
		return err
	}
	if mode := m.wantedMode(scope); mode != "" {
		err = m.To.SetMode(ctx, scope, mode, true)
	} else {
		err = m.To.DeleteMode(ctx, scope)
	}
	return m.tolerate(err, "copying the mode of %s", describe(scope))
}

// tolerate notes a refusal that concerns one write, so that the rest is still
// copied, and returns any other error.
func (m *migration) tolerate(err error, format string, what any) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf(format+": %w", what, err)
	if !slices.Contains([]int{http.StatusNotFound, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, remote.Status(err)) {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refusals = append(m.refusals, err.Error())
	return nil
}

func (m *migration) each(ctx context.Context, stage string, scopes []string, do func(context.Context, string) error) error {
	var done atomic.Int64
	return remote.Each(ctx, scopes, func(ctx context.Context, scope string) error {
		defer m.Progress(stage, done.Add(1), int64(len(scopes)))
		return do(ctx, scope)
	})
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
func (s *snapshot) waves() [][]remote.Version {
	depths := make(map[remote.Key]int)
	var depthOf func(remote.Key) int
	depthOf = func(key remote.Key) int {
		if _, known := depths[key]; !known {
			depths[key] = 0 // This ends a cycle, whose members the target will refuse.
			v := s.versions[key]
			for _, reference := range v.References {
				depths[key] = max(depths[key], depthOf(v.Target(reference))+1)
			}
		}
		return depths[key]
	}
	var waves [][]remote.Version
	for _, key := range s.keys() {
		depth := depthOf(key)
		for len(waves) <= depth {
			waves = append(waves, nil)
		}
		waves[depth] = append(waves[depth], s.versions[key])
	}
	return waves
}

// reachedFromLive returns the versions that a live one refers to directly.
func (s *snapshot) reachedFromLive() map[remote.Key]bool {
	reached := make(map[remote.Key]bool)
	for _, v := range s.versions {
		for _, reference := range v.References {
			if !v.Deleted {
				reached[v.Target(reference)] = true
			}
		}
	}
	return reached
}
