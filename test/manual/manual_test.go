// Package manual runs the commands of the README and the tutorial as a reader would.
package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kanon/kanon/test/internal/kanontest"
)

var block = regexp.MustCompile("(?ms)^```(sh|console|text)\n(.*?)^```")

// transcript splits a page into its commands and the output that it shows. An "sh"
// block holds commands, a "text" block output, and a "console" block both.
func transcript(page string) (script string, shown []string) {
	for _, found := range block.FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(found[2]) {
			command, prompted := strings.CutPrefix(line, "$ ")
			switch {
			case strings.HasPrefix(line, "go "):
				// The test has built and started Kanon, and is itself one of its tests.
			case found[1] == "sh" || prompted:
				script += command
			default:
				shown = append(shown, strings.TrimSuffix(line, "\n"))
			}
		}
	}
	return script, shown
}

func TestPagesShowWhatTheirCommandsPrint(t *testing.T) {
	root := kanontest.Root(t)
	for page, dir := range map[string]string{"README.md": root, "docs/tutorial.md": t.TempDir()} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(filepath.Join(root, page))
			if err != nil {
				t.Fatal(err)
			}
			proxy := kanontest.FreeAddr(t)
			server := kanontest.Serve(t, "--proxy-listen", proxy)
			server.Await(t, func() bool { return kanontest.Ready("http://" + proxy) })
			script, shown := transcript(strings.NewReplacer("localhost:8081", strings.TrimPrefix(server.URL, "http://"), "localhost:8082", proxy).Replace(string(text)))
			if len(shown) == 0 {
				t.Fatal("the page shows no output")
			}

			cmd := exec.CommandContext(t.Context(), "bash", "-c", script)
			cmd.Dir = dir
			cmd.Env = append(os.Environ(), "KANON_REGISTRY="+server.URL, "KANON_BOOTSTRAP_SERVER="+server.Broker,
				"PATH="+filepath.Dir(kanontest.Binary(t))+string(filepath.ListSeparator)+os.Getenv("PATH"))
			output, err := cmd.CombinedOutput()
			if err != nil {
				t.Errorf("the last command: %v", err)
			}
			rest := string(output)
			for _, line := range shown {
				// An ellipsis stands for what differs from run to run.
				for part := range strings.SplitSeq(line, "…") {
					var found bool
					if _, rest, found = strings.Cut(rest, part); !found {
						t.Fatalf("the page shows %q, and its commands print:\n%s", line, output)
					}
				}
			}
		})
	}
}
