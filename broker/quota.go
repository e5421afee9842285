package broker

import (
	"sync"
	"sync/atomic"
	"time"
)

// evictAfter is how long a connection may wait on its client while it holds
// memory that another request is waiting for.
const evictAfter = time.Second

var errEvicted = violation("it stalled in a large request while others waited for its memory")

// stallClock says since when a connection has been waiting on its client.
type stallClock struct{ since atomic.Pointer[time.Time] }

func (s *stallClock) start() { s.since.Store(new(time.Now())) }
func (s *stallClock) stop()  { s.since.Store(nil) }

func (s *stallClock) overdue() bool {
	since := s.since.Load()
	return since != nil && time.Since(*since) > evictAfter
}

// quota shares a limited amount of memory among the large requests in progress.
//
// A request takes its share step by step as its bytes arrive, so a client that only
// announces a large request holds little. Two rules keep requests from waiting for
// ever. A holder whose client has stalled is disconnected once another has to wait.
// And if every holder is waiting for more, one of them may go over the limit.
type quota struct {
	mu      sync.Mutex
	free    int
	holders map[*share]struct{}
	// released, if not nil, is closed when a share is next given back.
	released chan struct{}
}

func newQuota(limit int) *quota { return &quota{free: limit, holders: map[*share]struct{}{}} }

// share is what one request holds of a quota. Its holder must call release.
type share struct {
	quota *quota
	conn  *conn
	// size and waiting change under the quota's lock.
	size    int
	waiting bool
}

// growTo waits until the share has the given size, or the connection ends.
func (s *share) growTo(size int) error {
	for {
		released := s.tryGrowTo(size)
		if released == nil {
			return nil
		}
		select {
		case <-released:
		case <-time.After(evictAfter / 4): // A holder may have stalled by now.
		case <-s.conn.ctx.Done():
			return s.conn.ctx.Err()
		}
	}
}

// tryGrowTo returns nil if the share has grown, and otherwise a channel to wait on.
func (s *share) tryGrowTo(size int) <-chan struct{} {
	q := s.quota
	q.mu.Lock()
	defer q.mu.Unlock()
	s.waiting = size-s.size > q.free && !s.mayOverdraw()
	if !s.waiting {
		q.free, s.size = q.free-(size-s.size), size
		q.holders[s] = struct{}{}
		return nil
	}
	for holder := range q.holders {
		if holder.conn.reading.overdue() || holder.conn.replying.overdue() {
			holder.conn.disconnect(errEvicted)
		}
	}
	if q.released == nil {
		q.released = make(chan struct{})
	}
	return q.released
}

// mayOverdraw reports whether no memory can come free unless this request goes ahead.
func (s *share) mayOverdraw() bool {
	for holder := range s.quota.holders {
		if holder != s && (!holder.waiting || s.size == 0) {
			return false
		}
	}
	return true
}

func (s *share) release() {
	q := s.quota
	q.mu.Lock()
	defer q.mu.Unlock()
	q.free += s.size
	delete(q.holders, s)
	if q.released != nil {
		close(q.released)
		q.released = nil
	}
}
