package plan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kanon/kanon/internal/base/atomicfile"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/remote"
)

// ErrNotEmpty is wrapped by the error for a folder that a pull could overwrite.
var ErrNotEmpty = errors.New("the folder is not empty")

// Pulled is the outcome of a pull.
type Pulled struct {
	// Schemas counts the subjects that got a file.
	Schemas int
	// Warnings says what the user should know before committing the folder.
	Warnings []string
}

// pulled is a subject's latest version and its own settings.
type pulled struct {
	remote.Version
	settings settings
}

// Pull writes the latest version of each subject with a prefix, and a manifest with
// their metadata, rules, settings and aliases, so that a plan of the folder has no
// changes. Unless overwrite is set, the folder must be missing or empty.
func Pull(ctx context.Context, client *remote.Client, dir, prefix string, overwrite bool) (*Pulled, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !overwrite && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".") }) {
		return nil, fmt.Errorf("%s: %w", dir, ErrNotEmpty)
	}
	latest, aliases, err := readLatest(ctx, client, client.Name(prefix))
	if err != nil {
		return nil, err
	}
	l, err := layOut(ctx, remote.NewResolver(client), latest)
	if err != nil {
		return nil, err
	}
	outcome := &Pulled{Schemas: len(latest), Warnings: l.notes}
	m := manifest{Subjects: make(map[string]entry), Ignore: l.copies()}
	if prefix != "" {
		m.Owns = []string{client.Name(prefix) + "*"}
	}
	for name, target := range aliases {
		m.Subjects[name] = entry{Alias: target}
	}
	for _, subject := range slices.Sorted(maps.Keys(latest)) {
		e := latest[subject].entry(l.own[subject], latest)
		m.Subjects[subject] = e
		if slices.ContainsFunc([]*metadata{e.Metadata, e.DefaultMetadata, e.OverrideMetadata}, func(m *metadata) bool { return m != nil && len(m.Sensitive) > 0 }) {
			outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("%s holds the sensitive properties of %s", ManifestName, subject))
		}
	}
	for at, file := range l.files {
		if err := writeFile(filepath.Join(dir, filepath.FromSlash(at)), []byte(schemafile.Readable(file.text))); err != nil {
			return nil, err
		}
	}
	text, err := encodeYAML(m)
	if err != nil {
		return nil, err
	}
	return outcome, writeFile(filepath.Join(dir, ManifestName), text)
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, 0o666, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// readLatest returns the subjects with a prefix, and apart from them the aliases with their targets.
func readLatest(ctx context.Context, client *remote.Client, prefix string) (latest map[string]pulled, aliases map[string]string, err error) {
	subjects, err := client.Subjects(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	unlisted, err := client.Aliases(ctx)
	if err != nil && remote.Status(err)/100 != 4 { // A registry that refuses the question has no aliases.
		return nil, nil, err
	}
	names := slices.DeleteFunc(slices.Concat(subjects, unlisted), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	var mu sync.Mutex
	latest, aliases = map[string]pulled{}, map[string]string{}
	err = remote.Each(ctx, names, func(ctx context.Context, name string) error {
		config, err := client.Config(ctx, name)
		if err != nil {
			return err
		}
		target, subject := config.Text(aliasKey), pulled{settings: recast[settings](config)}
		if target == "" {
			err = subject.read(ctx, client, name)
		}
		mu.Lock()
		defer mu.Unlock()
		if target == "" {
			latest[name] = subject
		} else {
			aliases[name] = target
		}
		return err
	})
	return latest, aliases, err
}

func (v *pulled) read(ctx context.Context, client *remote.Client, subject string) (err error) {
	v.Version, err = client.Version(ctx, remote.Key{Subject: subject, Version: remote.Latest})
	if err != nil {
		return err
	}
	strict, err := client.Strict(ctx, subject)
	if strict {
		v.settings.Strict = &strict
	}
	return err
}

// entry lets a reference follow its subject if it is to the version that was
// pulled, and pins it otherwise.
func (v pulled) entry(file string, latest map[string]pulled) entry {
	e := entry{File: file, settings: v.settings, terms: termsOf(v.Metadata, v.RuleSet)}
	if schemafile.Detect(file, v.Schema) != v.Type() {
		e.Type = v.Type()
	}
	for _, reference := range v.References {
		l := link{Name: reference.Name, Subject: reference.Subject, Version: reference.Version}
		if target := v.Target(reference); latest[target.Subject].Key() == target {
			l.Version = 0
		}
		e.References = append(e.References, l)
	}
	return e
}
