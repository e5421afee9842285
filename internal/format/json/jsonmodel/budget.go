package jsonmodel

import (
	"context"
	"errors"
	"time"
)

// ErrWorkLimit is the error of a Budget that has no steps left.
var ErrWorkLimit = errors.New("the work limit was reached")

// Budget bounds one piece of work. A step is roughly one visit to one node.
type Budget struct {
	Steps int
	// Err says why the work must stop, once it must.
	Err error
	// Context may be nil. Once it has ended, no backtracking match starts.
	Context     context.Context
	backtracked time.Duration
	// compiled holds the large patterns that were paid for.
	compiled map[*Pattern]bool
}

// Spend takes steps and reports whether the work may go on.
func (b *Budget) Spend(steps int) bool {
	b.Steps -= steps
	if b.Steps < 0 {
		b.Stop(ErrWorkLimit)
	}
	return b.Err == nil
}

// Stop ends the work, unless it has ended already.
func (b *Budget) Stop(err error) {
	if b.Err == nil {
		b.Err = err
	}
}
