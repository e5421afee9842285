//go:build unix

package server_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/kanon/kanon/registry/server"
)

// A limit on the size of files stands in for the full disk. It binds the whole
// process, so the test runs in one of its own.
func TestAFullDiskShowsInHealthUntilThereIsRoom(t *testing.T) {
	const inChild = "KANON_TEST_FULL_DISK"
	if os.Getenv(inChild) == "" {
		t.Setenv(inChild, "1")
		if output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	r := start(t, server.Config{})
	r.want("POST /subjects/a/versions", schemaBody(userV1), 200)
	// The disk has room for small records, such as the NOOP that starts a new term, but not for this one.
	large := schemaBody(`{"type":"enum","name":"E","symbols":["A"],"doc":"` + strings.Repeat("x", 100<<10) + `"}`)
	var roomy syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 16 << 10, Max: roomy.Max}))
	r.want("POST /subjects/b/versions", large, 500, "data directory")
	r.awaitMetric("kanon_leader 1")
	r.want("GET /health/ready", "", 200, `"problem":`)
	r.want("GET /metrics", "", 200, "kanon_writes_stopped 1\n")
	r.want("GET /schemas/ids/1", "", 200)

	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	r.awaitMetric("kanon_writes_stopped 0")
	if health := r.want("GET /health/ready", "", 200).body; strings.Contains(health, "problem") {
		t.Error(health)
	}
	r.want("POST /subjects/b/versions", large, 200, `"id":2`)
}
