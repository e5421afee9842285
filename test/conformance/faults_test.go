package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/test/internal/kanontest"
)

// Each script starts a server of its own, and exits 0 if the answer is right.
func TestFaultsStayMended(t *testing.T) {
	scripts, err := filepath.Glob(fixture.Path(t, "faults", "*", "cmd.sh"))
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts found: %v", err)
	}
	for _, script := range scripts {
		t.Run(filepath.Base(filepath.Dir(script)), func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), "bash", script)
			cmd.Env = append(os.Environ(), "KANON_BIN="+kanontest.Binary(t))
			output, err := cmd.CombinedOutput()
			if err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
