// Package proxy runs the REST Proxy's binary with real peers.
package proxy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/scenario"
	"github.com/kanon/kanon/test/internal/kafkatest"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/kanon/kanon/test/internal/peers"
)

// serve starts a registry with its broker and proxy, and returns the proxy's URL.
func serve(t *testing.T) string {
	addr := kanontest.FreeAddr(t)
	server := kanontest.Serve(t, "--proxy-listen", addr)
	server.Await(t, func() bool { return kanontest.Ready("http://" + addr) })
	return "http://" + addr
}

// startProxy runs `kanon proxy`, which the flags must have listen at url.
func startProxy(t *testing.T, url string, flags ...string) *kanontest.Process {
	proxy := kanontest.Start(t, exec.Command(kanontest.Binary(t), append([]string{"proxy"}, flags...)...))
	proxy.Await(t, func() bool { return kanontest.Ready(url) })
	return proxy
}

func writeSettings(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "kafka-rest.properties")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func TestScenariosWithTheirOwnRunner(t *testing.T) {
	t.Parallel()
	suite := kanontest.Shared(t, "conformance")
	t.Log(run(t, exec.Command("python3", "-B", filepath.Join(suite, "rest.py"), serve(t), filepath.Join(suite, "proxy"))))
}

func TestOnApacheKafka(t *testing.T) {
	t.Parallel()
	kafka := kafkatest.Start(t, kafkatest.Options{Settings: map[string]string{"auto.create.topics.enable": "true"}})
	registry, url := "http://"+kanontest.FreeAddr(t), "http://"+kanontest.FreeAddr(t)
	kanontest.Start(t, exec.Command(kanontest.Binary(t), "serve", "--bootstrap-server", kafka.Bootstrap(), "--listen", strings.TrimPrefix(registry, "http://"))).
		Await(t, func() bool { return kanontest.Ready(registry) })
	proxy := startProxy(t, url, "--config", writeSettings(t, "listeners="+url, "bootstrap.servers=PLAINTEXT://"+kafka.Bootstrap(), "schema.registry.url="+registry))
	scenario.Run(t, url, "proxy/*.json")
	// The client's topic is made on demand.
	t.Run("public client", func(t *testing.T) { tryPublicClient(t, url) })
	if status := proxy.Stop(t); status != 0 {
		t.Errorf("exit status %d", status)
	}
}

func TestPublicClient(t *testing.T) {
	t.Parallel()
	tryPublicClient(t, serve(t))
}

func tryPublicClient(t *testing.T, url string) {
	const want = `[{"key":"a","value":{"endpoint":"count","payload":{"n":1}}},{"key":"b","value":{"endpoint":"count","payload":{"n":2}}}]`
	if got := run(t, exec.CommandContext(t.Context(), peers.Python(t), "-B", "testdata/client.py", url)); strings.TrimSpace(got) != want {
		t.Errorf("got %s", got)
	}
}
