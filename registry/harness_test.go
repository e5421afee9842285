package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

// node is a registry on a log in memory, which tests can compact, hold and break.
type node struct {
	Caller
	t *testing.T

	mu      sync.Mutex
	records []Record
	next    int64
	appends int
	// before runs ahead of each append, and can fail it.
	before   func() error
	maxBytes int
	// away is why the node cannot catch up.
	away error
}

func newNode(t *testing.T, options Options, lines ...string) *node {
	n := &node{t: t, maxBytes: 1 << 20}
	for _, line := range lines {
		key, value, hasValue := strings.Cut(line, " => ")
		record := Record{Key: []byte(key), Offset: n.next}
		if hasValue {
			record.Value = []byte(value)
		}
		n.records, n.next = append(n.records, record), n.next+1
	}
	n.start(options)
	t.Cleanup(func() { n.registry.Stop() })
	return n
}

func (n *node) start(options Options) {
	r := New(options)
	n.Caller = r.For(nil)
	r.Apply(n.records)
	n.commit(r.Repairs(nil))
	r.Start(n)
}

func (n *node) restart() {
	n.registry.Stop()
	n.start(n.registry.options)
}

// compact keeps the last record of each key, and drops even that if it is a
// tombstone, for the records below an offset.
func (n *node) compact(below int64) {
	last := map[string]int64{}
	for _, record := range n.records {
		if record.Offset < below {
			last[string(record.Key)] = record.Offset
		}
	}
	n.records = slices.DeleteFunc(n.records, func(record Record) bool {
		return record.Offset < below && (last[string(record.Key)] != record.Offset || record.Value == nil)
	})
}

func (n *node) compactAndRestart() {
	n.compact(n.next)
	n.restart()
}

func (n *node) commit(records []Record) {
	for i := range records {
		records[i].Offset = n.next
		n.next++
	}
	n.records = append(n.records, records...)
	n.registry.Apply(records)
}

func (n *node) Lead(context.Context) error    { return nil }
func (n *node) CatchUp(context.Context) error { return n.away }
func (n *node) MaxAppendBytes() int           { return n.maxBytes }

func (n *node) Append(_ context.Context, _ int64, records []Record) error {
	if n.before != nil {
		if err := n.before(); err != nil {
			return err
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.appends++
	n.commit(records)
	return nil
}

// describe lists the whole state, in an order that does not depend on the log's.
func (n *node) describe() []string {
	var lines []string
	for record := range n.registry.Export() {
		lines = append(lines, string(record.Key)+" => "+string(record.Value))
	}
	slices.Sort(lines)
	return lines
}

func (n *node) tail(count int) (lines []string) {
	for _, record := range n.records[len(n.records)-count:] {
		lines = append(lines, strings.TrimSuffix(string(record.Key)+" => "+string(record.Value), " => "))
	}
	return lines
}

// record returns an Avro record whose fields all have defaults.
func record(fields ...string) string {
	for i, name := range fields {
		fields[i] = fmt.Sprintf(`{"name":%q,"type":"int","default":0}`, name)
	}
	return `{"type":"record","name":"R","fields":[` + strings.Join(fields, ",") + `]}`
}

func request(subject, text string, references ...Reference) Request {
	return Request{Subject: subject, Definition: Definition{Text: text, References: references}}
}

func (n *node) register(subject, text string, references ...Reference) *Version {
	n.t.Helper()
	v, err := n.Register(n.t.Context(), Registration{Request: request(subject, text, references...)})
	n.must(err)
	return v
}

func (n *node) purge(subject string) {
	n.t.Helper()
	for _, permanent := range []bool{false, true} {
		_, err := n.DeleteSubject(n.t.Context(), subject, permanent)
		n.must(err)
	}
}

func (n *node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func codeOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return 0
}

func wantCode(t *testing.T, err error, code int, words string) {
	t.Helper()
	if codeOf(err) != code || !strings.Contains(err.Error(), words) {
		t.Fatalf("got code %d, %v; want code %d and %q", codeOf(err), err, code, words)
	}
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
