package registrybench

import (
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kanon/kanon/test/internal/kanontest"
)

// The baseline runs in a process of its own, as the registry does.
const (
	baselineAddr = "KANON_BASELINE_ADDR"
	baselineFile = "KANON_BASELINE_FILE"
)

func TestMain(m *testing.M) {
	if addr := os.Getenv(baselineAddr); addr != "" {
		log.Fatal(serveBaseline(addr, os.Getenv(baselineFile)))
	}
	os.Exit(m.Run())
}

func startBaseline(b *testing.B) (url string, pid int) {
	addr := kanontest.FreeAddr(b)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), baselineAddr+"="+addr, baselineFile+"="+filepath.Join(b.TempDir(), "log"))
	kanontest.Start(b, cmd).Await(b, func() bool { return kanontest.Ready("http://" + addr) })
	return "http://" + addr, cmd.Process.Pid
}

// serveBaseline answers everything with the body of the last PUT. After a PUT to
// /durable, it first appends each request's body to a file and syncs that.
func serveBaseline(addr, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	var answer atomic.Value
	var durable atomic.Bool
	answer.Store([]byte{})
	journal := journal{file: file}
	return http.ListenAndServe(addr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPut:
			body, _ := io.ReadAll(r.Body)
			answer.Store(body)
			durable.Store(r.URL.Path == "/durable")
		case durable.Load():
			body, _ := io.ReadAll(r.Body)
			journal.append(body)
		case r.Method == http.MethodPost:
			_, _ = io.Copy(io.Discard, r.Body)
		}
		w.Header().Set("Content-Type", mediaType)
		_, _ = w.Write(answer.Load().([]byte))
	}))
}

// journal shares each fsync among all who have written before it starts.
type journal struct {
	file    *os.File
	written atomic.Int64
	syncing sync.Mutex
	synced  int64
}

func (j *journal) append(body []byte) {
	if _, err := j.file.Write(body); err != nil {
		log.Fatal(err)
	}
	mine := j.written.Add(1)
	j.syncing.Lock()
	defer j.syncing.Unlock()
	if j.synced < mine {
		j.synced = j.written.Load()
		if err := j.file.Sync(); err != nil {
			log.Fatal(err)
		}
	}
}
