package plan

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/kanon/kanon/internal/base/atomicfile"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/remote"
)

// longestStem leaves room in a file name for a digest and an extension.
const longestStem = 120

// ErrNotEmpty is wrapped by the error for a folder that a pull could overwrite.
var ErrNotEmpty = errors.New("the folder is not empty")

// pulled is a subject's latest version and its own level.
type pulled struct {
	remote.Version
	level string
}

// Pull writes the latest version of each subject with a prefix, and a manifest,
// so that a plan of the folder has no changes. It returns how many subjects
// that was. Unless overwrite is set, the folder must be missing or empty.
func Pull(ctx context.Context, client *remote.Client, dir, prefix string, overwrite bool) (int, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if !overwrite && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".") }) {
		return 0, fmt.Errorf("%s: %w", dir, ErrNotEmpty)
	}
	subjects, latest, err := readLatest(ctx, client, prefix)
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return 0, err
	}
	m := manifest{Subjects: make(map[string]entry)}
	taken := make(map[string]bool)
	for _, subject := range subjects {
		v, ok := latest[subject]
		if !ok {
			continue
		}
		e := v.entry(fileName(subject, schemafile.Extension(v.Type()), taken), latest)
		if err := writeFile(filepath.Join(dir, e.File), []byte(schemafile.Readable(v.Schema))); err != nil {
			return 0, err
		}
		m.Subjects[subject] = e
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(m), encoder.Close()); err != nil {
		return 0, err
	}
	return len(m.Subjects), writeFile(filepath.Join(dir, ManifestName), text.Bytes())
}

func writeFile(path string, content []byte) error {
	return atomicfile.Write(path, 0o666, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func readLatest(ctx context.Context, client *remote.Client, prefix string) ([]string, map[string]pulled, error) {
	subjects, err := client.Subjects(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	subjects = slices.DeleteFunc(subjects, func(subject string) bool { return !strings.HasPrefix(subject, prefix) })
	var mu sync.Mutex
	latest := make(map[string]pulled)
	err = remote.Each(ctx, subjects, func(ctx context.Context, subject string) error {
		config, err := client.Config(ctx, subject)
		if err != nil || config.Text("alias") != "" {
			return err
		}
		version, err := client.Version(ctx, remote.Key{Subject: subject, Version: remote.Latest})
		mu.Lock()
		defer mu.Unlock()
		latest[subject] = pulled{version, config.Text(remote.LevelKey)}
		return err
	})
	return subjects, latest, err
}

// entry lets a reference follow its subject if it is to the version that was
// pulled, and pins it otherwise.
func (v pulled) entry(file string, latest map[string]pulled) entry {
	e := entry{File: file, Level: v.level}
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

var (
	unsafeInName = regexp.MustCompile(`[^\pL\pN._-]+`)
	deviceName   = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
)

// fileName returns a name in the folder itself that is valid on every system,
// and that differs from those taken by more than case.
func fileName(subject, extension string, taken map[string]bool) string {
	stem := strings.TrimLeft(unsafeInName.ReplaceAllString(strings.TrimSuffix(subject, extension), "_"), "._-")
	if stem == "" || deviceName.MatchString(stem) {
		stem = "subject_" + stem
	}
	if len(stem) > longestStem || taken[strings.ToLower(stem+extension)] {
		stem = fmt.Sprintf("%s~%.6x", strings.ToValidUTF8(stem[:min(len(stem), longestStem)], ""), sha256.Sum256([]byte(subject)))
	}
	taken[strings.ToLower(stem+extension)] = true
	return stem + extension
}
