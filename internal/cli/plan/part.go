package plan

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/cli/schemafile"
)

// Part selects one team's share of a folder. The subjects outside it are not read
// from the registry, unless the part refers to them. The zero value selects all.
type Part struct {
	// Paths, if there are any, are the files and subfolders that a subject's file must be among.
	Paths []string
	// Subjects, if there are any, are patterns of which a subject must match one.
	Subjects []string
}

// in returns the part with its paths as the folder dir has them. A path may be
// given from dir or from the working directory.
func (p Part) in(dir string, m *manifest) (Part, error) {
	var placed Part
	for _, given := range p.Paths {
		path := filepath.Join(dir, given)
		if _, err := os.Stat(path); err != nil {
			// One of the two may be absolute, and the other not.
			path = filepath.Join(dir, cmp.Or(schemafile.Within(dir, given), ".."))
		}
		if _, err := os.Stat(path); err != nil || !isWithin(dir, path) {
			return Part{}, fmt.Errorf("there is no %s in %s", given, dir)
		}
		placed.Paths = append(placed.Paths, path)
	}
	for _, pattern := range p.Subjects {
		placed.Subjects = append(placed.Subjects, m.qualify(pattern))
	}
	return placed, nil
}

func (p Part) has(subject, path string) bool { return p.hasSubject(subject) && p.hasPath(path) }

func (p Part) hasSubject(subject string) bool {
	return len(p.Subjects) == 0 || slices.ContainsFunc(p.Subjects, func(pattern string) bool { return matches(pattern, subject) })
}

func (p Part) hasPath(path string) bool {
	return len(p.Paths) == 0 || slices.ContainsFunc(p.Paths, func(top string) bool { return isWithin(top, path) })
}

func (p Part) isWhole() bool { return len(p.Paths)+len(p.Subjects) == 0 }

func (p Part) String() string { return strings.Join(slices.Concat(p.Paths, p.Subjects), ", ") }

// isWithin reports whether path is top or lies below it.
func isWithin(top, path string) bool {
	relative, err := filepath.Rel(top, path)
	return err == nil && filepath.IsLocal(relative)
}

// addSharedOfOthers gives subjects to the files that are only referred to. A plan of
// the whole folder does that as it goes, but one of a part never visits the others.
func (f *folder) addSharedOfOthers() {
	visited := map[*unit]bool{}
	var visit func(u *unit)
	visit = func(u *unit) {
		if visited[u] {
			return
		}
		visited[u] = true
		for _, name := range u.file.Names().Needed {
			if u.hasLink(name) {
				continue
			}
			// A fault shows when the file's own part is planned.
			if target, err := f.provider(u, name); target != nil && err == nil {
				visit(target)
			}
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(f.units)) {
		if u := f.units[subject]; !f.inPart(u) && len(u.links) == 0 {
			visit(u)
		}
	}
}

func (u *unit) hasLink(name string) bool {
	return slices.ContainsFunc(u.links, func(l link) bool { return l.Name == name })
}

func (f *folder) inPart(u *unit) bool { return f.part.has(u.subject, u.file.Path) }

// ownSubjects lists the part's subjects that have a file, in order.
func (f *folder) ownSubjects() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.units)), func(subject string) bool { return !f.inPart(f.units[subject]) })
}

// ownAliases lists the part's aliases in order. An alias has the path of its target's file.
func (f *folder) ownAliases() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.aliases)), func(name string) bool {
		path := f.manifestPath()
		if target := f.units[subjectname.Beside(name, f.aliases[name])]; target != nil {
			path = target.file.Path
		}
		return !f.part.has(name, path)
	})
}

// ownReaders lists the part's readers. Patterns are matched with a reader's name,
// because its subject is often another team's.
func (f *folder) ownReaders() []readerEntry {
	return slices.DeleteFunc(slices.Clone(f.manifest.Readers), func(r readerEntry) bool {
		return !f.part.has(f.manifest.qualify(r.Name), f.path(r.File))
	})
}
