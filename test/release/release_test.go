// Package release tests the archive that scripts/release.sh builds for this machine.
package release

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kanon/kanon/test/internal/kanontest"
)

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
	}
	return string(output)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// unpack builds a release and returns the directory that its archive holds.
func unpack(t *testing.T, version string) string {
	dist := t.TempDir()
	build := exec.Command(filepath.Join(kanontest.Root(t), "scripts", "release.sh"), runtime.GOOS+"/"+runtime.GOARCH)
	build.Env = append(os.Environ(), "DIST="+dist, "VERSION="+version)
	archive := strings.TrimSpace(run(t, build))
	want := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, archive))), filepath.Base(archive))
	if got := read(t, dist, "kanon_"+version+".sha256"); got != want {
		t.Errorf("the checksums are %q, want %q", got, want)
	}
	run(t, exec.Command("tar", "-xzf", archive, "-C", dist))
	return strings.TrimSuffix(archive, ".tar.gz")
}

func TestArchiveDoesTheMainJob(t *testing.T) {
	const version = "v0.0.0-test"
	dir := unpack(t, version)
	kanon := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(dir, "kanon"), args...)
		cmd.Dir, cmd.Env = dir, []string{}
		return cmd
	}
	if got := run(t, kanon("--version")); !strings.Contains(got, version) {
		t.Errorf("the version is %q", got)
	}
	if !strings.Contains(read(t, dir, "THIRD-PARTY-LICENSES"), "==== github.com/twmb/franz-go ====\n\nCopyright") {
		t.Error("a dependency's licence is missing")
	}
	if binary, err := elf.Open(filepath.Join(dir, "kanon")); err == nil {
		defer binary.Close()
		if libraries, _ := binary.ImportedLibraries(); len(libraries) > 0 {
			t.Errorf("the binary needs %q", libraries)
		}
	}

	listen, broker := kanontest.FreeAddr(t), kanontest.FreeAddr(t)
	server := kanontest.Start(t, kanon("serve", "--listen", listen, "--broker-listen", broker))
	server.Await(t, func() bool { return kanontest.Ready("http://" + listen) })
	connection := []string{"--registry", "http://" + listen, "--bootstrap-server", broker, "--topic", "positions"}
	produce := kanon(append([]string{"produce", "--property", "value.schema.file=examples/position.avsc"}, connection...)...)
	records := read(t, dir, "examples", "positions.jsonl")
	produce.Stdin = strings.NewReader(records)
	run(t, produce)
	count := fmt.Sprint(strings.Count(records, "\n"))
	if got := run(t, kanon(append([]string{"consume", "--from-beginning", "--max-messages", count}, connection...)...)); got != records {
		t.Errorf("consumed\n%s\nwant\n%s", got, records)
	}
	if status := server.Stop(t); status != 0 {
		t.Errorf("the server ended with status %d", status)
	}
}
