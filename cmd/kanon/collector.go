package main

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// gcPercent is how far a server's heap may grow between collections. That is less than
// Go's 100%, because most of the heap is schema text and buffers, which cost the
// collector little and would otherwise be doubled. A large heap gets a smaller share.
func gcPercent(liveBytes uint64) int {
	const most, least, roomBytes = 50, 25, 400 << 20
	return int(min(max(100*roomBytes/max(liveBytes, 1), least), most))
}

// paceCollector keeps the garbage collector at gcPercent until ctx ends.
func paceCollector(ctx context.Context) {
	live, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 0
	for ctx.Err() == nil {
		metrics.Read(live)
		percent := gcPercent(live[0].Value.Uint64())
		if percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
		time.Sleep(time.Second)
	}
}
