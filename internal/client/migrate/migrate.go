// Package migrate copies one registry into another through Confluent's API. It
// works from the difference between the two, so running it again finishes a copy
// that broke off, or catches up with the source.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/remote"
)

// Options describe a migration.
type Options struct {
	// From and To are whole registries, or one context each if their URLs name one.
	From, To *remote.Client
	// DryRun reads and compares, and writes nothing.
	DryRun bool
	// Force replaces the settings that the target has chosen for itself too.
	Force    bool
	Progress func(stage string, done, total int64)
}

// Result is the outcome of a migration that ran to its end.
type Result struct {
	// Versions counts the source's, and Copied those that the target lacked.
	Versions int `json:"versions"`
	Copied   int `json:"copied"`
	// Carried counts the source's associations, keys and so on, by their plural.
	Carried map[string]int `json:"carried,omitempty"`
	// Conflicts, if there are any, kept the migration from writing at all.
	Conflicts []string `json:"conflicts,omitempty"`
	// Changes are the target's settings that were changed, or in a dry run would be.
	Changes []string `json:"changes,omitempty"`
	// Kept are the target's own settings, which differ from the source's.
	Kept []string `json:"kept,omitempty"`
	// Refusals are the writes that the target turned down.
	Refusals []string `json:"refusals,omitempty"`
	// Differences are what else the target lacks afterwards, or in a dry run now.
	Differences []string `json:"differences,omitempty"`
	// Unread are things that a registry was seen to hold, but would not hand over.
	Unread []string `json:"unread,omitempty"`
	// Unchecked names what was not looked at in the source.
	Unchecked []string `json:"unchecked,omitempty"`
	Notes     []string `json:"notes,omitempty"`
	// Verified says that both were read, each in two ways, and found to agree in
	// everything but what Unchecked names.
	Verified bool `json:"verified"`
}

type migration struct {
	Options
	comparison
	// targetBackup is nil unless the target is Kanon and gave its backup.
	targetBackup *backupIndex
	earlier      memory
	plan         settingsPlan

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
	outside, err := m.outsideConflicts(ctx)
	if err != nil {
		return nil, err
	}
	result := &Result{Versions: len(m.source.Versions), Conflicts: append(m.conflicts(), outside...)}
	if len(result.Conflicts) > 0 {
		return result, nil
	}
	m.earlier, err = m.loadMemory(ctx)
	if err != nil {
		return nil, err
	}
	m.plan = m.planSettings(m.earlier, m.targetBackup, m.Force)
	m.listChanges(result)
	if !m.DryRun {
		if err := m.copyAndReread(ctx, result); err != nil {
			return nil, err
		}
	}
	m.conclude(result)
	return result, nil
}

func (m *migration) listChanges(result *Result) {
	for _, s := range m.settings() {
		if m.plan.change[s] {
			result.Changes = append(result.Changes, fmt.Sprintf("%v, from %s to %s", s, m.target.value(s), m.source.value(s)))
		} else if m.plan.keep[s] {
			result.Kept = append(result.Kept, m.describeDifference(s))
		}
	}
	m.listSideChanges(result)
}

// openDifferences leaves out the differences that are kept on purpose.
func (m *migration) openDifferences(result *Result) []string {
	kept := map[string]bool{}
	for _, difference := range result.Kept {
		kept[difference] = true
	}
	return slices.DeleteFunc(m.differences(), func(difference string) bool { return kept[difference] })
}

func (m *migration) copyAndReread(ctx context.Context, result *Result) error {
	if len(m.openDifferences(result)) == 0 {
		return m.saveMemory(ctx)
	}
	if err := m.requirePrimary(ctx); err != nil {
		return err
	}
	if err := m.copy(ctx); err != nil {
		return fmt.Errorf("%w; run the command again to go on, as the target may hold part of the copy and subjects in IMPORT mode", err)
	}
	if err := m.compare(ctx, "Verifying"); err != nil {
		return err
	}
	return m.saveMemory(ctx)
}

func (m *migration) requirePrimary(ctx context.Context) error {
	if !m.target.isKanon {
		return nil
	}
	role, err := m.To.Role(ctx)
	if role == remote.Standby {
		return errors.New("the target is a standby; keep it in step with --follow, or run 'kanon promote' first")
	}
	return err
}

func (m *migration) conclude(result *Result) {
	slices.Sort(m.refusals)
	result.Versions, result.Copied, result.Refusals = len(m.source.Versions), int(m.copied.Load()), m.refusals
	result.Carried = map[string]int{"associations": len(m.source.Associations)}
	for name, state := range m.source.side {
		result.Carried[name] = len(state.Records())
	}
	maps.DeleteFunc(result.Carried, func(_ string, count int) bool { return count == 0 })
	result.Differences, result.Unchecked = m.openDifferences(result), m.source.Unchecked
	for _, gap := range m.source.Gaps {
		result.Unread = append(result.Unread, "in the source, "+gap)
	}
	for _, gap := range m.target.Gaps {
		result.Unread = append(result.Unread, "in the target, "+gap)
	}
	result.Verified = len(result.Differences)+len(result.Kept)+len(result.Unread) == 0
	if len(result.Differences) == 0 {
		result.Notes = m.notes()
	}
}

// compare reads both registries, and gives the source the target's names.
func (m *migration) compare(ctx context.Context, verb string) (err error) {
	m.source, _, err = m.read(ctx, verb+" the source", m.From, nil)
	if err != nil {
		return err
	}
	if m.From.Context() != "" {
		m.source.keepSideOf(m.From.Context())
	}
	if m.To.Context() != "" {
		m.source, err = m.source.moved(cmp.Or(m.From.Context(), subjectname.DefaultContext), m.To.Context())
	}
	if err != nil {
		return err
	}
	m.target, m.targetBackup, err = m.read(ctx, verb+" the target", m.To, m.source.scopes())
	if err == nil && !m.target.isKanon {
		m.source.leaveOwnBehind()
	}
	return err
}

func (m *migration) read(ctx context.Context, stage string, client *remote.Client, further []string) (*Snapshot, *backupIndex, error) {
	reader, err := NewReader(ctx, client, further, func(done, total int64) { m.Progress(stage, done, total) })
	if err != nil {
		return nil, nil, err
	}
	snapshot := reader.Snapshot()
	return snapshot, reader.backup, snapshot.readSide(ctx, client)
}

// copy puts every scope that it will write to into IMPORT mode, which also
// lifts READONLY, and gives each its final mode last of all.
func (m *migration) copy(ctx context.Context) error {
	// First, so that nobody else can be given one of the source's IDs meanwhile.
	if m.target.isKanon && len(m.lowHighestIDs()) > 0 {
		if err := m.To.RaiseHighestIDs(ctx, m.source.Highest); err != nil {
			return fmt.Errorf("reserving the source's IDs: %w", err)
		}
	}
	// Should this run break off, the next must know which settings were the target's own.
	if err := m.saveMemory(ctx); err != nil {
		return err
	}
	// Keys come before the schemas whose rules need them.
	if err := m.copySide(ctx); err != nil {
		return err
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
	if err == nil {
		err = remote.Each(ctx, m.missingAssociations(), func(ctx context.Context, a remote.Association) error {
			return m.tolerate(m.To.Associate(ctx, a), "creating %v", a)
		})
	}
	if err != nil {
		return err
	}
	err = m.each(ctx, "Copying settings", m.source.scopes(), func(ctx context.Context, scope string) error {
		return m.copySettings(ctx, scope, touched[scope])
	})
	if err != nil {
		return err
	}
	return m.copyOwn(ctx)
}

func (m *migration) touchedScopes() map[string]bool {
	touched := make(map[string]bool)
	for key := range m.source.Versions {
		if m.isMissing(key) || m.needsDelete(key) {
			touched[key.Subject] = true
		}
	}
	for _, association := range m.missingAssociations() {
		touched[association.Subject] = true
	}
	for s := range m.plan.change {
		if s.name == configSetting || s.name == strictSetting {
			touched[s.scope] = true
		}
	}
	return touched
}

// liftAlias keeps a subject's versions from landing in the one that it stands for.
func (m *migration) liftAlias(ctx context.Context, scope string) error {
	if m.target.Settings[scope].Config.Text("alias") == "" {
		return nil
	}
	return m.To.SetConfig(ctx, scope, remote.Config{"alias": nil})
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
