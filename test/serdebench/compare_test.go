package serdebench

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kanon/kanon/test/internal/kanontest"
)

// contender is one library's way to do a piece of work once. Those whose name
// starts with "kanon" are measured against the others, which are the peers.
type contender struct {
	name string
	work func()
	// extraCores is how many more cores than one run the work at the same time.
	extraCores int
}

func (c contender) isKanon() bool { return strings.HasPrefix(c.name, "kanon") }

// compare runs the contenders in rounds. In each round every one has a turn of
// about the same length, and the order rotates, so that a drift of the machine's
// speed falls on all alike. The best peer is the one with the lowest median time.
//
// It reports each contender's median time. For Kanon's it also reports the
// allocations, and the median over the rounds of the best peer's time over its own.
func compare(b *testing.B, name string, contenders ...contender) {
	rounds, turn := 3, time.Millisecond
	if kanontest.Full() {
		// A shorter turn holds so few garbage collections that one more or less shows.
		rounds, turn = 11, 200*time.Millisecond
	}
	b.Run(name, func(b *testing.B) {
		counts, times := make([]int, len(contenders)), make([][]float64, len(contenders))
		for i, c := range contenders {
			counts[i] = c.callsIn(turn)
		}
		for round := range rounds * b.N {
			for place := range contenders {
				i := (round + place) % len(contenders)
				times[i] = append(times[i], contenders[i].timeTurn(counts[i]))
			}
		}
		var peers [][]float64
		for i, c := range contenders {
			b.ReportMetric(kanontest.Median(times[i]), c.name+"-ns")
			if !c.isKanon() {
				peers = append(peers, times[i])
			}
		}
		best := slices.MinFunc(peers, func(a, b []float64) int {
			return cmp.Compare(kanontest.Median(a), kanontest.Median(b))
		})
		for i, c := range contenders {
			if c.isKanon() {
				b.ReportMetric(medianRatio(best, times[i]), c.name+"-x")
				b.ReportMetric(testing.AllocsPerRun(100, c.work), c.name+"-allocs")
			}
		}
		b.ReportMetric(0, "ns/op") // This hides the time of the whole comparison.
	})
}

// callsIn warms the contender up, and returns how many calls fill a turn.
func (c contender) callsIn(turn time.Duration) int {
	c.work()
	for count := 1; ; count *= 4 {
		each := c.timeTurn(count)
		if each*float64(count) > float64(turn)/4 {
			return 1 + int(float64(turn)/each)
		}
	}
}

// timeTurn returns the nanoseconds that one call takes. The garbage collector has
// no core of its own, and starts with a clean heap, so a contender pays for its
// own garbage and for no other's.
func (c contender) timeTurn(count int) float64 {
	cores := 1 + c.extraCores
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	runtime.GC()
	var workers sync.WaitGroup
	start := time.Now()
	for range cores {
		workers.Go(func() {
			for range count {
				c.work()
			}
		})
	}
	workers.Wait()
	return float64(time.Since(start)) / float64(count*cores)
}

func medianRatio(numerators, denominators []float64) float64 {
	ratios := make([]float64, len(numerators))
	for i := range ratios {
		ratios[i] = numerators[i] / denominators[i]
	}
	return kanontest.Median(ratios)
}
