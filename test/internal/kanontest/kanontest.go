// Package kanontest runs the real kanon binary for tests and benchmarks.
package kanontest

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

var root = sync.OnceValues(func() (string, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/kanon/kanon").Output()
	return strings.TrimSpace(string(dir)), err
})

// Root returns the directory of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatalf("finding the checkout: %v", err)
	}
	return dir
}

// Shared returns a path in the folder of conformance material: KANON_SHARED, or
// "shared" beside the checkout. Without that folder it skips the test.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("KANON_SHARED")
	if dir == "" {
		dir = filepath.Join(Root(t), "..", "shared")
	}
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("no conformance material: %v", err)
	}
	return filepath.Join(append([]string{dir}, elem...)...)
}

// Full reports whether KANON_FULL asks for the long form of slow tests.
func Full() bool { return os.Getenv("KANON_FULL") != "" }

// Median is the figure that benchmarks report of their rounds.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// binary is kept in one place for each checkout, so that all test packages
// share one link step.
var binary = sync.OnceValues(func() (string, error) {
	checkout, err := root()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("kanon-test-%.6x", sha256.Sum256([]byte(checkout))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(dir, "kanon")
	build := exec.Command("go", "build", "-o", path, "./cmd/kanon")
	build.Dir = checkout
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

// Binary builds kanon from the checkout and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatalf("building kanon: %v", err)
	}
	return path
}

var handedOut sync.Map

// FreeAddr returns an unused loopback address. The port lies below the range
// that outgoing connections draw from, so a server can come back to it.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 1000 {
		addr := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		if _, taken := handedOut.LoadOrStore(addr, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", addr); err == nil {
			listener.Close()
			return addr
		}
	}
	t.Fatal("no free port")
	return ""
}

// Server is `kanon serve` with its bundled broker.
type Server struct {
	*Process
	// URL is the registry's, and Broker the broker's host and port.
	URL, Broker string
	DataDir     string
	args        []string
}

// Serve starts `kanon serve` with further flags, and waits until it is ready.
func Serve(t testing.TB, flags ...string) *Server {
	t.Helper()
	listen := FreeAddr(t)
	s := &Server{URL: "http://" + listen, Broker: FreeAddr(t), DataDir: t.TempDir()}
	s.args = append([]string{"serve", "--data-dir", s.DataDir, "--listen", listen, "--broker-listen", s.Broker}, flags...)
	s.Start(t)
	return s
}

// Start runs a stopped or killed server again, on the same data and addresses.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	s.Process = Start(t, exec.Command(Binary(t), s.args...))
	s.Await(t, func() bool { return Ready(s.URL) })
}

// Ready reports whether the registry at url says that it is.
func Ready(url string) bool {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(url + "/health/ready")
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == http.StatusOK
}
