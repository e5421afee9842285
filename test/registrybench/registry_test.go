package registrybench

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/test/internal/kanontest"
	"golang.org/x/crypto/bcrypt"
)

type bench struct {
	corpus
	baseline    string
	baselinePID int
	// server is nil for another registry.
	server *kanontest.Server

	// A turn lasts for a time when it reads, and for a number of registrations when it
	// writes. In the full form, each is long enough to hold its share of background work.
	rounds        int
	turn          time.Duration
	registrations int
}

func newBench() *bench {
	if kanontest.Full() {
		return &bench{rounds: 9, turn: time.Second, registrations: 3200}
	}
	return &bench{rounds: 1, turn: 100 * time.Millisecond, registrations: 320}
}

// storedSchemas is the size of the registry under test.
func storedSchemas() int {
	if size, err := strconv.Atoi(os.Getenv("KANON_BENCH_SCHEMAS")); err == nil {
		return size
	}
	if kanontest.Full() {
		return 100_000
	}
	return 2000
}

// BenchmarkRegistry wants -benchtime=1x: each row decides its own length.
func BenchmarkRegistry(b *testing.B) {
	r := newBench()
	r.baseline, r.baselinePID = startBaseline(b)
	if r.url = os.Getenv("KANON_BENCH_URL"); r.url == "" {
		r.server = kanontest.Serve(b)
		r.url = r.server.URL
	}
	r.growTo(b, storedSchemas())
	b.Run("read-by-id", r.reading(r.readByID))
	b.Run("read-latest", r.reading(r.readLatest))
	b.Run("look-up", r.reading(r.lookUp))
	b.Run("re-register", r.reading(r.reregister))
	if r.server != nil {
		b.Run("memory", r.memory)
	}
	b.Run("register", r.register)
	if r.server == nil {
		return
	}
	b.Run("read-beside-slow-check", r.readBesideSlowCheck)
	b.Run("read-with-access-control", r.readWithAccessControl)
	b.Run("crowd", r.crowd)
	r.restart(b)
	// Each text is now new to the process, and has to be parsed once.
	r.rounds = 1
	b.Run("look-up-after-restart", r.reading(r.lookUp))
}

func (r *bench) reading(next func() request) func(*testing.B) {
	return func(b *testing.B) {
		once(b, r.baseline, request{http.MethodPut, "/", once(b, r.url, next())})
		against := func(url string) func() sample {
			return func() sample { return load(b, url, "", lasting(r.turn, next)) }
		}
		r.compare(b, against(r.url), against(r.baseline))
	}
}

func (r *bench) register(b *testing.B) {
	once(b, r.baseline, request{http.MethodPut, "/durable", once(b, r.url, r.reregister())})
	var batch work
	r.compare(b, func() sample {
		batch = r.next(r.registrations)
		return load(b, r.url, "", batch)
	}, func() sample { return load(b, r.baseline, "", batch) })
}

// compare reports a load on the registry against the same on the baseline. For
// Kanon it adds the processor time that each server took for a request, which
// other work on the machine disturbs far less than it does the rates.
func (r *bench) compare(b *testing.B, onRegistry, onBaseline func() sample) {
	spent := func() (registry, baseline time.Duration) {
		if r.server == nil {
			return 0, 0
		}
		return kanontest.CPUTime(r.server.Cmd.Process.Pid), kanontest.CPUTime(r.baselinePID)
	}
	registryBefore, baselineBefore := spent()
	rounds := alternate(r.rounds, onRegistry, onBaseline)
	registryAfter, baselineAfter := spent()
	rounds.report(b)
	if baselineAfter > baselineBefore {
		own := float64(registryAfter-registryBefore) / float64(len(rounds.measured.latencies))
		bare := float64(baselineAfter-baselineBefore) / float64(len(rounds.baseline.latencies))
		b.ReportMetric(own/1000, "cpu-µs/req")
		b.ReportMetric(own/bare, "x-cpu")
	}
}

// crowd has many clients connect at once and fetch 20 schemas each, as after a
// restart of every consumer. Any error fails it.
func (r *bench) crowd(b *testing.B) {
	clients := 200
	if kanontest.Full() {
		clients = 10_000
	}
	once(b, r.baseline, request{http.MethodPut, "/", once(b, r.url, r.readByID())})
	against := func(url string) func() sample {
		return func() sample { return rush(b, url, clients, 20, r.readByID) }
	}
	fewer := *r
	fewer.rounds = min(r.rounds, 3)
	fewer.compare(b, against(r.url), against(r.baseline))
}

// readBesideSlowCheck compares reads while a large schema is being checked with
// reads alone.
func (r *bench) readBesideSlowCheck(b *testing.B) {
	fields := make([]string, 50_000)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{"name":"f%d","type":["null","int"],"default":null}`, i)
	}
	large := func(path string, count int) request {
		return schemaRequest(path, `{"type":"record","name":"Large","fields":[`+strings.Join(fields[:count], ",")+`]}`)
	}
	once(b, r.url, large("/subjects/large/versions", len(fields)-1))
	check := large("/compatibility/subjects/large/versions", len(fields))
	var checks sample
	reads := func() sample { return load(b, r.url, "", lasting(r.turn, r.readByID)) }
	rounds := alternate(r.rounds, func() sample {
		var enough atomic.Bool
		c, done := dial(b, r.url, ""), make(chan error)
		defer c.conn.Close()
		go func() {
			var err error
			for err == nil && !enough.Load() {
				start := time.Now()
				_, err = c.do(check)
				checks.latencies = append(checks.latencies, time.Since(start))
			}
			done <- err
		}()
		s := reads()
		enough.Store(true)
		must(b, <-done)
		return s
	}, reads)
	rounds.report(b)
	b.ReportMetric(rounds.measured.p99().Seconds()*1000, "read-p99-ms")
	b.ReportMetric(checks.p99().Seconds()*1000, "check-ms")
}

func (r *bench) readWithAccessControl(b *testing.B) {
	hash, err := bcrypt.GenerateFromPassword([]byte("password"), bcrypt.DefaultCost)
	must(b, err)
	grants := "grants:\n"
	for team := range 40 {
		grants += fmt.Sprintf("  - {who: [user:team%d], right: write, subjects: [team%d-*]}\n", team, team)
	}
	grants += "  - {who: [authenticated], right: read, subjects: [events-*-value]}\n"
	dir, listen := filepath.Join(b.TempDir(), "copy"), kanontest.FreeAddr(b)
	must(b, os.CopyFS(dir, os.DirFS(r.server.DataDir)))
	kanontest.Start(b, exec.Command(kanontest.Binary(b), "serve", "--data-dir", dir, "--listen", listen, "--broker-listen", kanontest.FreeAddr(b),
		"--access-file", certtest.File(b, []byte(grants)), "--htpasswd", certtest.File(b, append([]byte("team7:"), hash...)),
	)).Await(b, func() bool { return kanontest.Ready("http://" + listen) })
	credentials := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("team7:password")) + "\r\n"
	guarded := func() sample { return load(b, "http://"+listen, credentials, lasting(r.turn, r.readByID)) }
	guarded() // The first request pays for the password's hash.
	rounds := alternate(r.rounds, guarded, func() sample { return load(b, r.url, "", lasting(r.turn, r.readByID)) })
	rounds.report(b)
}

// replayed decodes the registry's records with encoding/json, and returns the time
// that took and the size of all schema text.
func (r *bench) replayed(b *testing.B) (took time.Duration, textBytes int) {
	var records [][2][]byte
	for line := range bytes.Lines(once(b, r.url, request{method: http.MethodGet, path: "/kanon/v1/backup"})) {
		var record kanonapi.Record
		must(b, json.Unmarshal(line, &record))
		records = append(records, [2][]byte{[]byte(*record.Key), []byte(*record.Value)})
	}
	start := time.Now()
	for _, record := range records {
		var decoded struct {
			Keytype, Subject, SchemaType, Schema string
			Version, Magic, ID                   int
			Deleted                              bool
		}
		for _, part := range record {
			if err := json.Unmarshal(part, &decoded); err != nil {
				b.Fatal(err)
			}
		}
		textBytes += len(decoded.Schema)
	}
	return time.Since(start), textBytes
}

func (r *bench) memory(b *testing.B) {
	reportMemory(b, r.server.Process)
	_, textBytes := r.replayed(b)
	b.ReportMetric(float64(textBytes)/1e6, "text-MB")
}

func reportMemory(b *testing.B, process *kanontest.Process) {
	resident, peak := process.MemoryMB(b)
	b.ReportMetric(resident, "resident-MB")
	b.ReportMetric(peak, "peak-MB")
	b.ReportMetric(0, "ns/op")
}

// timeToReady restarts the server. It takes the outer benchmark, which the new process has to outlive.
func (r *bench) timeToReady(outer *testing.B) time.Duration {
	r.server.Stop(outer)
	start := time.Now()
	r.server.Start(outer)
	return time.Since(start)
}

func (r *bench) restart(outer *testing.B) {
	ready := r.timeToReady(outer)
	outer.Run("memory-after-restart", r.memory)
	outer.Run("start", func(b *testing.B) {
		decoding, _ := r.replayed(b)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(ready.Seconds(), "ready-s")
		b.ReportMetric(float64(ready)/float64(decoding), "x-json")
	})
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
