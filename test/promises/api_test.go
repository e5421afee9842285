// Package promises compares the exported Go API with that of each release.
package promises

import (
	"bytes"
	"go/types"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/kanon/kanon/test/internal/kanontest"
)

const module = "github.com/kanon/kanon"

// releases are the commits whose API later ones keep.
var releases = []string{"4d58b21"}

func TestReleasedAPIRemains(t *testing.T) {
	current := load(t, kanontest.Root(t))
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			for _, message := range breaks(load(t, checkOut(t, commit)), current) {
				t.Error(message)
			}
		})
	}
}

// breaks lists apidiff's incompatible changes. apidiff takes any type that has
// moved to another package for a changed one. That is wrong if the type is
// internal or an alias keeps its released name, so those reports are left out,
// and each aliased type is compared with its new home instead.
func breaks(released, current *apidiff.Module) []string {
	var found []string
	unqualified := []string{regexp.QuoteMeta(module) + `/internal/[\w/]*\.(\w+)`}
	for _, old := range released.Packages {
		for name, home := range movedTypes(old, current) {
			unqualified = append(unqualified, regexp.QuoteMeta(module)+`[\w/]*\.(`+name+`)\b`)
			aboutType := regexp.MustCompile(`^(\(\*)?` + name + `\b`)
			for _, message := range incompatible(apidiff.Changes(old, home)) {
				if aboutType.MatchString(message) {
					found = append(found, old.Name()+"."+message)
				}
			}
		}
	}
	found = append(found, incompatible(apidiff.ModuleChanges(released, current))...)
	return slices.DeleteFunc(found, func(message string) bool {
		for _, pattern := range unqualified {
			message = regexp.MustCompile(pattern).ReplaceAllString(message, "$1")
		}
		sides := changedType.FindStringSubmatch(message)
		return sides != nil && sides[1] == sides[2]
	})
}

var changedType = regexp.MustCompile(`: changed from (.*) to (.*)$`)

func incompatible(report apidiff.Report) []string {
	var messages []string
	for _, change := range report.Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

// movedTypes maps each type of old that is now an alias of its namesake in
// another package to that package.
func movedTypes(old *types.Package, current *apidiff.Module) map[string]*types.Package {
	moved := map[string]*types.Package{}
	for _, now := range current.Packages {
		if now.Path() != old.Path() {
			continue
		}
		for _, name := range old.Scope().Names() {
			alias, ok := now.Scope().Lookup(name).(*types.TypeName)
			if !ok || !alias.Exported() {
				continue
			}
			target, ok := types.Unalias(alias.Type()).(*types.Named)
			if ok && target.Obj().Pkg() != now && target.Obj().Name() == name {
				moved[name] = target.Obj().Pkg()
			}
		}
	}
	return moved
}

func TestBreaksAreFound(t *testing.T) {
	write := func(files map[string]string) *apidiff.Module {
		tree := fstest.MapFS{"go.mod": {Data: []byte("module " + module + "\ngo 1.26\n")}}
		for name, text := range files {
			tree[name+"/"+name+".go"] = &fstest.MapFile{Data: []byte("package " + name + "\n" + text)}
		}
		dir := t.TempDir()
		if err := os.CopyFS(dir, tree); err != nil {
			t.Fatal(err)
		}
		return load(t, dir)
	}
	old := write(map[string]string{"a": "type Kept struct{ X int }; type Cut struct{ X int }; func Use(Kept) {}; func Gone() {}"})
	now := write(map[string]string{
		"a": `import "` + module + `/b"; type Kept = b.Kept; type Cut = b.Cut; func Use(Kept) {}`,
		"b": "type Kept struct{ X int }; type Cut struct{}",
	})
	if got, want := breaks(old, now), []string{"a.Cut.X: removed", "./a.Gone: removed"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// checkOut unpacks a commit of the checkout's history into a new folder.
func checkOut(t *testing.T, commit string) string {
	archive, err := exec.Command("git", "-C", kanontest.Root(t), "archive", commit).Output()
	if err != nil {
		t.Fatalf("reading %s, which needs the repository's whole history: %v", commit, err)
	}
	dir := t.TempDir()
	unpack := exec.Command("tar", "-x", "-C", dir)
	unpack.Stdin = bytes.NewReader(archive)
	if output, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return dir
}

// load returns the packages in dir that other modules can import.
func load(t *testing.T, dir string) *apidiff.Module {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, "./...")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("loading %s: %v", dir, err)
	}
	api := &apidiff.Module{Path: module}
	for _, p := range loaded {
		if p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			api.Packages = append(api.Packages, p.Types)
		}
	}
	if len(api.Packages) == 0 {
		t.Fatalf("%s exports nothing", dir)
	}
	return api
}
