package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// patience is how long anything may take on a busy machine.
const patience = 2 * time.Minute

func full() bool { return os.Getenv("KANON_FULL") != "" }

// node is a broker on a loopback port, with helpers that fail the test.
type node struct {
	*Broker
	t      *testing.T
	ctx    context.Context
	config Config
	addr   string
	logs   *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func startNode(t *testing.T, config Config) *node {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	n := &node{t: t, ctx: ctx, config: config, logs: new(logBuffer)}
	n.config.Dir, n.config.Logger = t.TempDir(), slog.New(slog.NewTextHandler(n.logs, nil))
	n.start()
	t.Cleanup(func() {
		cancel()
		check(t, n.Close())
		if logs := n.logs.String(); t.Failed() || strings.Contains(logs, "hit a bug") {
			t.Errorf("the broker's log:\n%s", logs)
		}
	})
	return n
}

// start opens the data directory and listens on a new port.
func (n *node) start() {
	n.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(n.t, err)
	b, err := Open(n.config)
	check(n.t, err)
	n.Broker, n.addr = b, listener.Addr().String()
	go b.Serve(listener) //nolint:errcheck // Its clients would fail.
}

func (n *node) restart() {
	n.t.Helper()
	check(n.t, n.Close())
	n.start()
}

func (n *node) crash() {
	n.t.Helper()
	n.snapshot()
	n.restart()
}

// snapshot has the next start use a copy of the files as they are now, which is
// what a kill would leave.
func (n *node) snapshot() {
	n.t.Helper()
	dir := n.t.TempDir()
	check(n.t, os.CopyFS(dir, os.DirFS(n.config.Dir)))
	n.config.Dir = dir
}

func (n *node) client(options ...kgo.Opt) *kgo.Client {
	n.t.Helper()
	defaults := []kgo.Opt{kgo.SeedBrokers(n.addr), kgo.MetadataMinAge(10 * time.Millisecond), kgo.FetchMaxWait(200 * time.Millisecond)}
	client, err := kgo.NewClient(append(defaults, options...)...)
	check(n.t, err)
	n.t.Cleanup(client.Close)
	return client
}

func (n *node) admin(options ...kgo.Opt) *kadm.Client { return kadm.NewClient(n.client(options...)) }

// createTopic takes settings as name=value.
func (n *node) createTopic(name string, partitions int32, settings ...string) {
	n.t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	_, err := n.admin(kgo.Dialer(n.Dial)).CreateTopic(n.ctx, partitions, 1, configs, name)
	check(n.t, err)
}

// record reads key=value, a lone key as a tombstone, and =value as having no key.
func record(topic, pair string) *kgo.Record {
	r := &kgo.Record{Topic: topic}
	key, value, hasValue := strings.Cut(pair, "=")
	if key != "" {
		r.Key = []byte(key)
	}
	if hasValue {
		r.Value = []byte(value)
	}
	return r
}

// produce sends each record in a batch of its own.
func (n *node) produce(client *kgo.Client, topic string, pairs ...string) {
	n.t.Helper()
	for _, pair := range pairs {
		check(n.t, client.ProduceSync(n.ctx, record(topic, pair)).FirstErr())
	}
}

func (n *node) poll(client *kgo.Client, count int) []*kgo.Record {
	n.t.Helper()
	var records []*kgo.Record
	for len(records) < count {
		fetches := client.PollRecords(n.ctx, count-len(records))
		check(n.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// consume reads the first records of a topic, and shows them as offset:key=value.
func (n *node) consume(topic string, count int, options ...kgo.Opt) string {
	n.t.Helper()
	client := n.client(append(options, kgo.ConsumeTopics(topic))...)
	defer client.Close()
	var shown []string
	for _, r := range n.poll(client, count) {
		shown = append(shown, show(r.Offset, r.Key, r.Value))
	}
	return strings.Join(shown, " ")
}

func show(offset int64, key, value []byte) string {
	if value == nil {
		return fmt.Sprintf("%d:%s", offset, key)
	}
	return fmt.Sprintf("%d:%s=%s", offset, key, value)
}

func (n *node) eventually(what string, done func() bool) {
	n.t.Helper()
	for !done() {
		select {
		case <-n.ctx.Done():
			n.t.Fatalf("gave up waiting until %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func failsWith(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func mentions(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Fatalf("%q does not mention %q", fmt.Sprint(got), part)
		}
	}
}
