//go:build unix

package cluster

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kanon/kanon/test/internal/kanontest"
)

var registered atomic.Int64

// failOver ends the leader while a client writes through each follower. It
// returns the longest that either went without a successful write, and the
// answers that were not one.
func (r *registry) failOver(t testing.TB, end func(leader *node)) (gap time.Duration, failures []answer) {
	leader := r.settle(t)
	var (
		mu      sync.Mutex
		writers sync.WaitGroup
		ended   atomic.Bool
	)
	for _, n := range r.nodes {
		if n == leader {
			continue
		}
		writers.Go(func() {
			// Writes go on for a while, as leaving the group causes an election of its own.
			for last, sinceEnd := time.Now(), 0; sinceEnd < 20 && time.Since(last) < patience; time.Sleep(5 * time.Millisecond) {
				number, wasEnded := int(registered.Add(1)), ended.Load()
				a := n.register(fmt.Sprint("subject-", number), number)
				mu.Lock()
				if gap = max(gap, time.Since(last)); a.status != http.StatusOK {
					failures = append(failures, a)
				} else if last = time.Now(); wasEnded {
					sinceEnd++
				}
				mu.Unlock()
			}
		})
	}
	time.Sleep(200 * time.Millisecond)
	end(leader)
	ended.Store(true)
	writers.Wait()
	leader.start(t)
	return gap, failures
}

// BenchmarkFailover reports the longest pause in writes against the group's
// timing, which in the full form is the default one.
func BenchmarkFailover(b *testing.B) {
	session, heartbeat, rounds := 2*time.Second, 600*time.Millisecond, 1
	if kanontest.Full() {
		session, heartbeat, rounds = 10*time.Second, 3*time.Second, 8
	}
	k := startKafka(b)
	for _, c := range []struct {
		name     string
		end      func(testing.TB, *node)
		unit     time.Duration
		unitName string
	}{
		{"stop", func(t testing.TB, n *node) { n.Stop(t) }, heartbeat, "heartbeats"},
		{"kill", func(_ testing.TB, n *node) { n.Kill() }, session, "sessions"},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := k.startRegistry(b, "--session-timeout="+session.String(), "--heartbeat-interval="+heartbeat.String())
			var gaps []time.Duration
			failed := 0
			for b.Loop() {
				for range rounds {
					time.Sleep(rand.N(heartbeat)) // The gap depends on when the last heartbeat was.
					gap, failures := r.failOver(b, func(leader *node) { c.end(b, leader) })
					gaps, failed = append(gaps, gap), failed+len(failures)
				}
			}
			slices.Sort(gaps)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(gaps[len(gaps)/2].Milliseconds()), "median-ms")
			b.ReportMetric(float64(slices.Max(gaps).Milliseconds()), "worst-ms")
			b.ReportMetric(float64(slices.Max(gaps))/float64(c.unit), "worst-"+c.unitName)
			b.ReportMetric(float64(failed), "errors")
		})
	}
}
