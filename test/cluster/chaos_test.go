//go:build unix

package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/test/internal/kanontest"
)

const (
	clients = 6
	// subjectWrites keeps each subject's history short enough to check.
	subjectWrites = 24
)

// chaosFlags have Kafka compact the topic all along.
var chaosFlags = append([]string{
	"--compatibility=NONE", "--topic-setting=segment.ms=1000", "--topic-setting=min.cleanable.dirty.ratio=0.01",
}, quick...)

// faultPlan has, in its short form, each kind of fault on a node and one on a broker.
func faultPlan() (plan []fault) {
	if !kanontest.Full() {
		return slices.Concat(nodeFaults, brokerFaults[:1])
	}
	for round := 0; len(plan) < 200; round++ {
		plan = append(slices.Concat(plan, nodeFaults, nodeFaults), brokerFaults[round%len(brokerFaults)])
	}
	return plan
}

// survive has clients work through faults, and checks all they were told.
func survive(t *testing.T, k *kafka, faults []fault) *history {
	r, h := k.startRegistry(t, chaosFlags...), newHistory()
	stop := h.startClients(t, r)
	random := rand.New(rand.NewPCG(1, 2))
	for i, f := range faults {
		if deadline, set := t.Deadline(); set && time.Until(deadline) < patience {
			t.Errorf("there was time for only %d of %d faults; raise -timeout", i, len(faults))
			break
		}
		leader := r.settle(t)
		time.Sleep(time.Duration(100+random.IntN(200)) * time.Millisecond)
		t.Logf("%v: fault %d: %s (%s leads)", time.Duration(h.now()).Round(time.Millisecond), i+1, f.name, leader.url)
		f.inject(t, r, leader, random)
	}
	r.settle(t)
	stop()

	// Once compaction has run, no schema's record tells of the highest ID.
	r.set(t, "delete.retention.ms", "1")
	r.set(t, "min.cleanable.dirty.ratio", "0")
	leader := r.settle(t)
	highest := h.insist(t, leader, "last", 1<<30)
	eventually(t, "the last schema's deletion", func() bool {
		return !h.delete(leader, softDelete, highest.Subject, 1).unknown && !h.delete(leader, hardDelete, highest.Subject, 1).unknown
	})
	before := r.agreedState(t)
	r.awaitCompaction(t, highest.Subject)
	r.restart(t)
	if after := r.agreedState(t); !slices.Equal(before, after) {
		t.Errorf("compaction and a restart turned %d versions into %d others", len(before), len(after))
	}
	if next := h.insist(t, r.nodes[0], "next", 1<<29); next.ID <= highest.ID {
		t.Errorf("after ID %d came %+v", highest.ID, next)
	}
	if err := h.check(r.agreedState(t)); err != nil {
		t.Error(err)
	}
	if len(h.acknowledged) < len(faults) {
		t.Errorf("only %d registrations were acknowledged", len(h.acknowledged))
	}
	return h
}

// insist registers new schemas under new subjects until one is acknowledged.
func (h *history) insist(t testing.TB, n *node, prefix string, schema int) (v stored) {
	t.Helper()
	eventually(t, "a registration", func() (ok bool) {
		schema++
		v, ok = h.register(n, fmt.Sprint(prefix, schema), schema)
		return ok
	})
	return v
}

// startClients keeps clients registering, deleting and reading on all nodes.
// All work on the same subject, and move on to the next together.
func (h *history) startClients(t testing.TB, r *registry) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var turns atomic.Int64
	for client := range clients {
		random := rand.New(rand.NewPCG(2, uint64(client)))
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond) {
				if !h.takeTurn(r.nodes[random.IntN(len(r.nodes))], int(turns.Add(1)), random) {
					time.Sleep(200 * time.Millisecond)
				}
				h.readRecent(r.nodes[random.IntN(len(r.nodes))])
			}
		})
	}
	stop = func() { cancel(); running.Wait() }
	return stop
}

// takeTurn reports whether its writes were answered with a verdict.
func (h *history) takeTurn(n *node, turn int, random *rand.Rand) bool {
	subject, schema := fmt.Sprint("subject-", turn/subjectWrites), subjectWrites+turn
	version := 1 + random.IntN(turn%subjectWrites/2+1)
	switch random.IntN(5) {
	case 0:
		return !h.delete(n, softDelete, subject, version).unknown
	case 1:
		return !h.delete(n, softDelete, subject, version).unknown && !h.delete(n, hardDelete, subject, version).unknown
	case 2:
		schema = turn % subjectWrites // Other subjects have this schema too.
	}
	_, ok := h.register(n, subject, schema)
	return ok
}

// agreedState returns every version, having checked that all nodes list the same.
func (r *registry) agreedState(t testing.TB) (agreed []stored) {
	t.Helper()
	r.settle(t)
	for i, n := range r.nodes {
		state := n.state(t)
		if i > 0 && !slices.Equal(state, agreed) {
			t.Fatalf("%s and %s disagree, with %d and %d versions", n.url, r.nodes[0].url, len(state), len(agreed))
		}
		agreed = state
	}
	return agreed
}

func (n *node) state(t testing.TB) (state []stored) {
	t.Helper()
	for {
		var page []stored
		if a := n.call(http.MethodGet, fmt.Sprint("/schemas?deleted=true&limit=1000&offset=", len(state)), nil); !a.into(&page) {
			t.Fatalf("listing the schemas: %+v", a)
		}
		if len(page) == 0 {
			return state
		}
		state = append(state, page...)
	}
}

func (r *registry) restart(t testing.TB) {
	t.Helper()
	for _, n := range r.nodes {
		n.Kill()
	}
	for _, n := range r.nodes {
		n.start(t)
	}
}

func (r *registry) set(t testing.TB, name, value string) {
	t.Helper()
	if _, err := r.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, r.name); err != nil {
		t.Fatal(err)
	}
}

// awaitCompaction waits until Kafka has left one record for each version, and
// not even a tombstone for those of one subject.
func (r *registry) awaitCompaction(t testing.TB, gone string) {
	t.Helper()
	eventually(t, "compaction", func() bool {
		time.Sleep(500 * time.Millisecond)
		r.nodes[0].takesWrites() // Only a write closes a segment.
		seen := map[string]bool{}
		for _, record := range r.records(t) {
			key := string(record.Key)
			if strings.Contains(key, `"SCHEMA"`) && (seen[key] || strings.Contains(key, strconv.Quote(gone))) {
				return false
			}
			seen[key] = true
		}
		return true
	})
}

// records reads the topic as Confluent does by default, aborted records included.
func (r *registry) records(t testing.TB) (records []*kgo.Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	ends, err := r.admin.ListEndOffsets(ctx, r.name)
	if err != nil {
		t.Fatal(err)
	}
	client := r.Client(t, kgo.ConsumeTopics(r.name), kgo.KeepControlRecords())
	defer client.Close()
	for next := int64(0); next < ends[r.name][0].Offset; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		for record := range fetches.RecordsAll() {
			if next = record.Offset + 1; !record.Attrs.IsControl() {
				records = append(records, record)
			}
		}
	}
	return records
}
