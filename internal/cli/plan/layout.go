package plan

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/schemas"
)

// longestStem leaves room in a file name for a digest and an extension.
const longestStem = 120

// layout decides where a pull puts each file. Protobuf files go to their import paths
// under a root, which is what protoc is given with -I. The default context's root is
// the folder itself, and another's is contexts/NAME. A subject that imports another
// version than its root holds gets a root of its own under pinned/.
type layout struct {
	// files holds the files by their slash-separated paths.
	files map[string]placed
	// taken holds those paths in lower case, since some systems ignore case.
	taken map[string]bool
	// roots holds the root of each Protobuf subject, and own the path of each subject.
	roots, own map[string]string
	notes      []string
}

// placed is a file's content. The key is that of its version, or zero for a built-in file.
type placed struct {
	key  remote.Key
	text string
}

// layOut places the latest versions, and all that the Protobuf ones import.
func layOut(ctx context.Context, resolver *remote.Resolver, latest map[string]pulled) (*layout, error) {
	l := &layout{files: map[string]placed{}, taken: map[string]bool{}, roots: map[string]string{}, own: map[string]string{}}
	subjects := slices.Sorted(maps.Keys(latest))
	imports := map[string]map[string]placed{}
	var current, pinning []string
	for _, subject := range subjects {
		v := latest[subject].Version
		if v.Type() != schemas.Protobuf {
			continue
		}
		source, err := resolver.Source(ctx, v)
		if remote.IsAbsent(err) || remote.Status(err) == http.StatusForbidden {
			l.notes = append(l.notes, fmt.Sprintf("the imports of %s were not written: %v", subject, err))
			continue
		} else if err != nil {
			return nil, err
		}
		imports[subject] = map[string]placed{}
		collectImports(subject, source, imports[subject])
		isOld := func(file placed) bool {
			newest, isPulled := latest[file.key.Subject]
			return isPulled && newest.Key() != file.key
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(imports[subject])), isOld) {
			pinning = append(pinning, subject)
		} else {
			current = append(current, subject)
		}
	}
	// The latest versions get the first claim on each import path.
	for _, subject := range slices.Concat(current, pinning) {
		l.placeImports(subject, imports[subject])
	}
	importedAt := map[remote.Key][]string{}
	for _, at := range slices.Sorted(maps.Keys(l.files)) {
		importedAt[l.files[at].key] = append(importedAt[l.files[at].key], at)
	}
	for _, subject := range subjects {
		l.placeSubject(latest[subject].Version, importedAt)
	}
	return l, nil
}

// collectImports adds what a subject's source imports, directly or not, by import path.
func collectImports(subject string, source *schemas.Source, imports map[string]placed) {
	for _, r := range source.References {
		if imports[r.Name].key != (remote.Key{}) {
			continue
		}
		target := subjectname.Beside(subject, r.Subject)
		imports[r.Name] = placed{remote.Key{Subject: target, Version: r.Version}, r.Source.Text}
		collectImports(target, r.Source, imports)
	}
	for name, text := range protofile.BeyondProtoc(source.Text) {
		if _, referred := imports[name]; !referred {
			imports[name] = placed{text: text}
		}
	}
}

func (l *layout) placeImports(subject string, imports map[string]placed) {
	root := ""
	if context := subjectname.Context(subject); context != subjectname.DefaultContext {
		root = path.Join("contexts", safeStem(context))
	}
	for name, file := range imports {
		at := path.Join(root, name)
		if l.taken[strings.ToLower(at)] && l.files[at].text != file.text {
			root = l.freePath("pinned", subject, "")
			break
		}
	}
	l.roots[subject] = root
	for _, name := range slices.Sorted(maps.Keys(imports)) {
		if at := path.Join(root, name); !isSafeImport(name) {
			l.notes = append(l.notes, fmt.Sprintf("%s imports %q, which cannot be a path in the folder", subject, name))
		} else if !l.taken[strings.ToLower(at)] {
			l.files[at], l.taken[strings.ToLower(at)] = imports[name], true
		}
	}
}

// placeSubject gives a subject the file by which others in its root import it, or else a new one.
func (l *layout) placeSubject(v remote.Version, importedAt map[remote.Key][]string) {
	root := l.roots[v.Subject]
	for _, at := range importedAt[v.Key()] {
		if rootOf(at) == root {
			l.own[v.Subject] = at
			return
		}
	}
	at := l.freePath(root, v.Subject, schemafile.Extension(v.Type()))
	l.own[v.Subject], l.files[at] = at, placed{v.Key(), v.Schema}
}

func rootOf(at string) string {
	if parts := strings.Split(at, "/"); len(parts) > 2 && (parts[0] == "contexts" || parts[0] == "pinned") {
		return path.Join(parts[:2]...)
	}
	return ""
}

// copies lists the files that are there only to be imported.
func (l *layout) copies() []string {
	files := maps.Clone(l.files)
	for _, at := range l.own {
		delete(files, at)
	}
	return slices.Sorted(maps.Keys(files))
}

var (
	unsafeInName = regexp.MustCompile(`[^\pL\pN._-]+`)
	deviceName   = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
	// likeAFile matches the names that a pull may give to a file, and so not to a folder.
	likeAFile = regexp.MustCompile(`(?i)\.(proto|avsc|json|yaml|yml)$`)
)

// isSafeImport reports whether an import path, which anyone who may register can
// choose, names a Protobuf file within a root on every system.
func isSafeImport(name string) bool {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		unsafe := part == "" || part[0] == '.' || len(part) > longestStem || unsafeInName.MatchString(part) || deviceName.MatchString(part)
		if unsafe || i < len(parts)-1 && likeAFile.MatchString(part) {
			return false
		}
	}
	return strings.HasSuffix(name, ".proto") && len(name) <= 4*longestStem
}

// safeStem returns a file name like name that is valid on every system.
func safeStem(name string) string {
	stem := strings.TrimLeft(unsafeInName.ReplaceAllString(name, "_"), "._-")
	if stem == "" || deviceName.MatchString(stem) {
		stem = "subject_" + stem
	}
	if len(stem) > longestStem {
		return withDigest(strings.ToValidUTF8(stem[:longestStem], ""), name)
	}
	return stem
}

func withDigest(stem, name string) string {
	return fmt.Sprintf("%s~%.6x", stem, sha256.Sum256([]byte(name)))
}

// freePath takes a path in dir for a subject, which differs from all others by more than case.
func (l *layout) freePath(dir, subject, extension string) string {
	stem := safeStem(strings.TrimSuffix(subject, extension))
	at := path.Join(dir, stem+extension)
	if l.taken[strings.ToLower(at)] {
		at = path.Join(dir, withDigest(stem, subject)+extension)
	}
	l.taken[strings.ToLower(at)] = true
	return at
}
