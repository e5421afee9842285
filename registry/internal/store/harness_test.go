package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/internal/testkit/faultproxy"
	"github.com/kanon/kanon/registry"
)

// patience is how long anything may take on a busy machine.
const patience = time.Minute

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func notLeader(err error) *registry.NotLeaderError {
	found, _ := errors.AsType[*registry.NotLeaderError](err)
	return found
}

// records turns "key=value" into a record, and "key" into a tombstone.
func records(texts ...string) []registry.Record {
	var all []registry.Record
	for _, text := range texts {
		key, value, found := strings.Cut(text, "=")
		record := registry.Record{Key: []byte(key)}
		if found {
			record.Value = []byte(value)
		}
		all = append(all, record)
	}
	return all
}

// journal is a Machine that lists what it is given, NOOPs aside, and repairs
// an aborted record with a tombstone.
type journal struct {
	mu      sync.Mutex
	calls   [][]string
	last    int64
	repairs []registry.Record
}

func (j *journal) Apply(applied []registry.Record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	var texts []string
	for _, record := range applied {
		if j.last = record.Offset; string(record.Key) != string(noop.Key) {
			texts = append(texts, strings.TrimSuffix(fmt.Sprintf("%s=%s", record.Key, record.Value), "="))
		}
	}
	if texts != nil {
		j.calls = append(j.calls, texts)
	}
}

func (j *journal) Repairs(aborted []registry.Record) (repairs []registry.Record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	repairs, j.repairs = j.repairs, nil
	for _, record := range aborted {
		repairs = append(repairs, registry.Record{Key: record.Key})
	}
	return repairs
}

func (j *journal) offset() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Concat(j.calls...)
}

// kafka is the bundled broker, standing in for a cluster.
type kafka struct {
	*broker.Broker
	addr  string
	admin *kadm.Client
}

func startKafka(t testing.TB) *kafka {
	t.Helper()
	b, err := broker.Open(broker.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler), Settings: map[string]string{
		"group.initial.rebalance.delay.ms": "0", "group.min.session.timeout.ms": "100", "log.cleaner.backoff.ms": "100",
	}})
	check(t, err)
	t.Cleanup(func() { b.Close() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go b.Serve(listener) //nolint:errcheck // It ends with the broker.
	k := &kafka{Broker: b, addr: listener.Addr().String()}
	k.admin = kadm.NewClient(k.client(t))
	return k
}

func (k *kafka) client(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(k.addr), kgo.DefaultProduceTopic(DefaultTopic), kgo.ProducerLinger(0))...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func produce(t testing.TB, client *kgo.Client, texts ...string) {
	t.Helper()
	for _, record := range records(texts...) {
		check(t, client.ProduceSync(t.Context(), &kgo.Record{Key: record.Key, Value: record.Value}).FirstErr())
	}
}

func (k *kafka) setPolicy(t testing.TB, policy string) {
	t.Helper()
	responses, err := k.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: &policy}}, DefaultTopic)
	check(t, err)
	check(t, responses[0].Err)
}

// node is a store with a network link of its own.
type node struct {
	*Store
	*journal
	link *faultproxy.Link
}

func (k *kafka) prepare(t testing.TB, config *Config) *node {
	n := &node{journal: &journal{last: -1}, link: faultproxy.New(t)}
	proxy := n.link.To(t, k.addr)
	config.Client = []kgo.Opt{kgo.SeedBrokers(k.addr), kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, proxy)
	})}
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	return n
}

func (k *kafka) open(t testing.TB, config Config) *node {
	t.Helper()
	n := k.prepare(t, &config)
	n.open(t, config)
	return n
}

func (n *node) open(t testing.TB, config Config) {
	t.Helper()
	var err error
	n.Store, err = Open(t.Context(), config, n.journal)
	check(t, err)
	t.Cleanup(func() { n.Close() })
}

func urlOf(name string) string { return "http://" + name + ":8081" }

// steady is a node that only the test's own doing can depose.
func steady(name string) Config {
	return Config{WriteTimeout: patience, Election: &Election{
		URL: urlOf(name), Eligible: true, SessionTimeout: 2 * patience, HeartbeatInterval: 50 * time.Millisecond,
	}}
}

// write appends on top of what is applied, deciding again whenever nothing was written.
func (n *node) write(t testing.TB, texts ...string) {
	t.Helper()
	eventually(t, "a write", func() bool {
		err := n.Lead(t.Context())
		if err == nil {
			err = n.Append(t.Context(), n.offset(), records(texts...))
		}
		if notLeader(err) == nil {
			check(t, err)
		}
		return err == nil
	})
}

func (n *node) want(t testing.TB, texts ...string) {
	t.Helper()
	check(t, n.CatchUp(t.Context()))
	if got := n.all(); !slices.Equal(got, texts) {
		t.Fatalf("applied %q, want %q", got, texts)
	}
}

func (n *node) awaitLeader(t testing.TB, name string) {
	t.Helper()
	eventually(t, name+" to lead", func() bool { return n.Status().Leader == urlOf(name) })
}
