package migrate

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
)

// snapshot is all that a registry's API tells of its state.
type snapshot struct {
	client   *remote.Client
	isKanon  bool
	versions map[remote.Key]remote.Version
	// settings has an entry for every scope that was read.
	settings map[string]settings
	highest  kanonapi.HighestIDs
}

// settings are what is stored for one subject or context, or for the top level.
type settings struct {
	config remote.Config
	mode   string
	strict bool
}

func newSnapshot(ctx context.Context, client *remote.Client) (*snapshot, error) {
	revision, err := client.Revision(ctx)
	return &snapshot{
		client: client, isKanon: revision != nil,
		versions: make(map[remote.Key]remote.Version), settings: make(map[string]settings), highest: make(kanonapi.HighestIDs),
	}, err
}

// read takes a snapshot that also covers the further scopes.
func (m *migration) read(ctx context.Context, stage string, client *remote.Client, further []string) (*snapshot, error) {
	s, err := newSnapshot(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", client, err)
	}
	if err := s.fill(ctx, further, func(done, total int64) { m.Progress(stage, done, total) }); err != nil {
		return nil, fmt.Errorf("reading %s: %w", client, err)
	}
	return s, nil
}

func (s *snapshot) fill(ctx context.Context, further []string, progress func(done, total int64)) error {
	subjects, err := s.client.Subjects(ctx, true)
	if err != nil {
		return err
	}
	scopes, err := s.otherScopes(ctx)
	if err != nil {
		return err
	}
	scopes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(scopes, subjects, further))))
	var mu sync.Mutex
	err = remote.Each(ctx, scopes, func(ctx context.Context, scope string) error {
		own, err := s.readSettings(ctx, scope)
		if err != nil {
			return fmt.Errorf("the settings of %s: %w", describe(scope), err)
		}
		var versions []remote.Version
		if _, listed := slices.BinarySearch(subjects, scope); listed {
			versions, err = s.readVersions(ctx, scope, own)
		}
		mu.Lock()
		defer mu.Unlock()
		s.settings[scope] = own
		for _, v := range versions {
			s.versions[v.Key()] = v
		}
		progress(int64(len(s.settings)), int64(len(scopes)))
		return err
	})
	if err != nil {
		return err
	}
	s.forgetEchoedModes(subjects)
	return s.readHighest(ctx)
}

// otherScopes lists the scopes that can have settings without being a subject.
func (s *snapshot) otherScopes(ctx context.Context) ([]string, error) {
	contexts, err := s.client.Contexts(ctx)
	if err != nil {
		return nil, err
	}
	scopes := []string{""}
	for _, name := range contexts {
		scopes = append(scopes, subjectname.Join(name, ""), subjectname.Whole(subjectname.GlobalContext))
	}
	var unlisted []string
	if s.isKanon {
		unlisted, err = s.scopesInBackup(ctx)
	} else {
		unlisted, err = s.client.Aliases(ctx)
	}
	return append(scopes, unlisted...), err
}

// scopesInBackup finds the settings of subjects that have no versions, which
// Confluent's API cannot list. Without the right to a backup it finds aliases.
func (s *snapshot) scopesInBackup(ctx context.Context) ([]string, error) {
	lines, err := s.client.Backup(ctx)
	if remote.Status(err) != 0 {
		return s.client.Aliases(ctx)
	}
	var scopes []string
	for line := range bytes.Lines(lines) {
		var record struct{ Key string }
		var key struct{ Subject string }
		if json.Unmarshal(line, &record) == nil && json.Unmarshal([]byte(record.Key), &key) == nil {
			scopes = append(scopes, key.Subject)
		}
	}
	return scopes, err
}

func (s *snapshot) readSettings(ctx context.Context, scope string) (own settings, err error) {
	if own.config, err = s.client.Config(ctx, scope); err == nil {
		own.mode, err = s.client.Mode(ctx, scope)
	}
	// An alias would answer with the strictness of the subject that it stands for.
	if err == nil && s.isKanon && remote.IsSubject(scope) && own.config.Text("alias") == "" {
		own.strict, err = s.client.Strict(ctx, scope)
	}
	maps.DeleteFunc(own.config, func(_ string, value any) bool { return value == nil })
	return own, err
}

func (s *snapshot) readVersions(ctx context.Context, subject string, own settings) ([]remote.Version, error) {
	if own.config.Text("alias") == "" {
		return s.client.Versions(ctx, subject, true)
	}
	// The subject's routes would answer for the one that it stands for.
	versions, err := s.client.AllVersions(ctx, subject)
	return slices.DeleteFunc(versions, func(v remote.Version) bool { return v.Subject != subject }), err
}

// forgetEchoedModes handles registries, such as Karapace, that answer for every
// subject with the top level's mode.
func (s *snapshot) forgetEchoedModes(subjects []string) {
	differs := func(subject string) bool { return s.settings[subject].mode != s.settings[""].mode }
	if s.isKanon || slices.ContainsFunc(subjects, differs) {
		return
	}
	for _, subject := range subjects {
		s.settings[subject] = settings{config: s.settings[subject].config}
	}
}

func (s *snapshot) readHighest(ctx context.Context) (err error) {
	if s.isKanon {
		s.highest, err = s.client.HighestIDs(ctx)
		return err
	}
	newest := make(map[string]remote.Version)
	for _, v := range s.versions {
		if context := subjectname.Context(v.Subject); v.ID > newest[context].ID {
			newest[context] = v
		}
	}
	for context, v := range newest {
		told, err := s.client.MaxID(ctx, v)
		if err != nil {
			return err
		}
		s.highest[context] = max(told, v.ID)
	}
	return nil
}

func (s *snapshot) keys() []remote.Key {
	return slices.SortedFunc(maps.Keys(s.versions), remote.Key.Compare)
}

func (s *snapshot) scopes() []string { return slices.Sorted(maps.Keys(s.settings)) }

func describe(scope string) string {
	if scope == "" {
		return "the top level"
	}
	return fmt.Sprintf("%q", scope)
}
