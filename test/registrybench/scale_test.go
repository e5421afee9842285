package registrybench

import (
	"testing"

	"github.com/kanon/kanon/test/internal/kanontest"
)

// BenchmarkScale compares a registry with one that holds ten times as many schemas.
// The smaller is the baseline. It wants -benchtime=1x.
func BenchmarkScale(b *testing.B) {
	small, large := newBench(), newBench()
	size := storedSchemas()
	if !kanontest.Full() {
		size /= 10
	}
	for r, stored := range map[*bench]int{small: size, large: 10 * size} {
		r.server = kanontest.Serve(b)
		r.url = r.server.URL
		r.growTo(b, stored)
	}
	row := func(name string, turn func(*bench) work) {
		b.Run(name, func(b *testing.B) {
			on := func(r *bench) func() sample {
				return func() sample { return load(b, r.url, "", turn(r)) }
			}
			rounds := alternate(large.rounds, on(large), on(small))
			rounds.report(b)
		})
	}
	row("read-by-id", func(r *bench) work { return lasting(r.turn, r.readByID) })
	row("read-latest", func(r *bench) work { return lasting(r.turn, r.readLatest) })
	row("look-up", func(r *bench) work { return lasting(r.turn, r.lookUp) })
	row("register", func(r *bench) work { return r.next(r.registrations) })
	b.Run("memory", large.memory)

	var seconds, ratios []float64
	for range min(large.rounds, 3) {
		ready := large.timeToReady(b).Seconds()
		seconds, ratios = append(seconds, ready), append(ratios, ready/small.timeToReady(b).Seconds())
	}
	b.Run("memory-after-restart", large.memory)
	b.Run("start", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(kanontest.Median(seconds), "ready-s")
		b.ReportMetric(kanontest.Median(ratios), "x-baseline")
	})
}
