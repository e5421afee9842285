package server_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/kanon/kanon/registry/server"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	userV1 = `{"type":"record","name":"User","fields":[{"name":"name","type":"string"}]}`
	userV2 = `{"type":"record","name":"User","fields":[{"name":"name","type":"string"},{"name":"age","type":"int"}]}`
)

// logBuffer collects a server's log.
type logBuffer struct {
	mu    sync.Mutex
	lines bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines.String()
}

// running is a server with a client that calls it as one principal.
type running struct {
	*server.Server
	t      *testing.T
	log    *logBuffer
	client *http.Client
	header http.Header
	// base is the URL that requests go to, if it is not the server's own.
	base string
}

func start(t *testing.T, config server.Config) running {
	t.Helper()
	r := running{t: t, log: new(logBuffer), client: &http.Client{Transport: &http.Transport{}}, header: http.Header{}}
	config.Listen, config.Broker.Listen = "127.0.0.1:0", "127.0.0.1:0"
	config.Logger = slog.New(slog.NewTextHandler(r.log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if config.Broker.Dir == "" {
		config.Broker.Dir = t.TempDir()
	}
	var err error
	if r.Server, err = server.Start(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r running) with(name, value string) running {
	r.header = r.header.Clone()
	r.header.Set(name, value)
	return r
}

type answer struct {
	status int
	header http.Header
	body   string
}

// call sends "METHOD /path".
func (r running) call(line, body string) answer {
	r.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(r.t.Context(), method, cmp.Or(r.base, r.URL())+path, strings.NewReader(body))
	must(r.t, err)
	request.Header, request.Host = r.header, r.header.Get("Host")
	response, err := r.client.Do(request)
	must(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(r.t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

// want checks an answer's status, and that its body has each of the parts.
func (r running) want(line, body string, status int, parts ...string) answer {
	r.t.Helper()
	got := r.call(line, body)
	for _, part := range append(parts, "") {
		if got.status != status || !strings.Contains(got.body, part) {
			r.t.Fatalf("%s: got %d %s; want %d with %s", line, got.status, got.body, status, part)
		}
	}
	return got
}

func (r running) wantExactly(line, body, answer string) {
	r.t.Helper()
	if got := r.want(line, body, http.StatusOK); got.body != answer {
		r.t.Fatalf("%s: got %s, want %s", line, got.body, answer)
	}
}

// schemaBody is a request body, with further members if any are given.
func schemaBody(text string, members ...string) string {
	quoted, _ := json.Marshal(text)
	return "{" + strings.Join(append(members, `"schema":`+string(quoted)), ",") + "}"
}

func kafkaClient(t *testing.T, broker string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}
