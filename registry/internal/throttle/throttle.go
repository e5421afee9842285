// Package throttle keeps costly, optional work from taking every processor.
package throttle

import (
	"context"
	"runtime"
	"time"
)

// patience is the longest that work waits for its turn.
const patience = 10 * time.Second

// Gate holds one token for each piece of work that is running.
type Gate chan struct{}

// New returns a gate as wide as half of the processors.
func New() Gate { return make(Gate, max(1, runtime.GOMAXPROCS(0)/2)) }

// Run does the work in its turn, or reports false if the turn does not come in time.
func (g Gate) Run(ctx context.Context, work func()) bool {
	select {
	case g <- struct{}{}:
	case <-ctx.Done():
		return false
	case <-time.After(patience):
		return false
	}
	defer func() { <-g }()
	work()
	return true
}
