package registry

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
)

// decision says which entries an operation needs, given a state that it must not
// change. It may run more than once; what it notes on its last run counts.
type decision func(*state) ([]entry, error)

// write is an operation that waits for the sequencer.
type write struct {
	ctx     context.Context
	decide  decision
	changed bool
	err     error
	done    chan struct{}
}

var errStopped = errors.New("the registry takes no writes now")

// Start lets the registry write to the log that feeds its Apply. It must come
// before any operation of a Caller.
func (r *Registry) Start(log Log) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r.log, r.queue = log, make(chan *write)
	r.stopped = ctx.Done()
	r.stop = func() { cancel(); running.Wait() }
	running.Go(func() { r.sequence(ctx) })
}

// Stop fails the writes that are waiting, and all later ones.
func (r *Registry) Stop() { r.stop() }

// write runs one operation. A node that may be behind the log fails it even if
// there seems to be nothing to change, as another node may have changed that since.
func (c Caller) write(ctx context.Context, decide decision) error {
	return c.writeOrRepeat(ctx, false, decide)
}

// writeOrRepeat decides first on the caller's goroutine: that answers refusals
// and repeats without the log, and does slow work such as parsing where it holds
// up nobody else. With fromMemory, repeats succeed while the log is away.
func (c Caller) writeOrRepeat(ctx context.Context, fromMemory bool, decide decision) error {
	r := c.registry
	behind := r.log.CatchUp(ctx)
	entries, err := decide(c.state())
	switch {
	case err == nil && len(entries) == 0 && (behind == nil || fromMemory), statusOf(err) == http.StatusForbidden:
		return err
	case behind != nil:
		return logError(behind)
	case err != nil:
		return err
	}

	defer r.waiting.Add(-1)
	if r.waiting.Add(1) > int64(r.options.MaxQueuedWrites) {
		return fail(CodeOverloaded, "More than the limit of %d writes are waiting (max-queued-writes); try again shortly.", r.options.MaxQueuedWrites)
	}
	if err := r.log.Lead(ctx); err != nil {
		return logError(err)
	}
	w := &write{ctx: ctx, decide: decide, done: make(chan struct{})}
	select {
	case r.queue <- w:
	case <-r.stopped:
		return logError(errStopped)
	case <-ctx.Done():
		return logError(ctx.Err())
	}
	if <-w.done; w.changed && w.err == nil && c.guard != nil {
		c.guard.Changed()
	}
	return w.err
}

// sequence is the one place where writes are put in order.
func (r *Registry) sequence(ctx context.Context) {
	var next *write
	for {
		if next == nil {
			select {
			case next = <-r.queue:
			case <-ctx.Done():
				return
			}
		}
		next = r.commit(ctx, next)
	}
}

// commit decides w and the writes that wait with it, each on top of those before,
// and appends their records together. It returns a write that did not fit.
func (r *Registry) commit(ctx context.Context, w *write) (leftOver *write) {
	if err := r.log.Lead(ctx); err != nil {
		for ; w != nil; w = r.poll() {
			w.finish(logError(err))
		}
		return nil
	}
	applied := r.applied.Load()
	var (
		pending   = applied
		unapplied []entry
		batch     []*write
		records   []Record
		room      = r.log.MaxAppendBytes()
	)
	for ; w != nil; w = r.poll() {
		if len(unapplied) > 0 {
			if pending == applied {
				pending = r.fork(applied)
			}
			pending.suppose(unapplied)
			unapplied = nil
		}
		entries, added, size := r.decide(w, pending)
		if size > room {
			if len(records) > 0 {
				break
			}
			w.err = fail(CodeTooLarge, "The write takes %d bytes, and the schemas topic's limit is %d (max.message.bytes).", size, room)
		} else if len(added) > 0 {
			w.changed, unapplied, records, room = true, entries, append(records, added...), room-size
		}
		if len(records) == 0 {
			w.finish(nil)
			return nil
		}
		batch = append(batch, w)
	}
	// Even a refusal may rest on the pending records, so it shares their fate.
	err := logError(r.log.Append(ctx, applied.offset, records))
	for _, member := range batch {
		member.finish(err)
	}
	return w
}

// decide leaves a refusal in w.err.
func (r *Registry) decide(w *write, s *state) (entries []entry, records []Record, size int) {
	if w.err = logError(w.ctx.Err()); w.err != nil {
		return nil, nil, 0
	}
	if entries, w.err = w.decide(s); w.err != nil {
		return nil, nil, 0
	}
	entries = r.makeDurable(s, entries)
	for _, e := range entries {
		record := e.record()
		records, size = append(records, record), size+len(record.Key)+len(record.Value)+RecordOverhead
	}
	return entries, records, size
}

func (r *Registry) poll() *write {
	select {
	case w := <-r.queue:
		return w
	default:
		return nil
	}
}

func (w *write) finish(err error) {
	if err != nil {
		w.err = err
	}
	close(w.done)
}

// suppose applies entries that are not in the log yet to a fork.
func (s *state) suppose(entries []entry) {
	for _, e := range entries {
		s.offset++
		_ = s.apply(e) // An entry that loses a clash changes nothing, here as in the log.
	}
}

// makeDurable adds what an operation needs to outlast compaction: a tombstone
// for each spelling of a removed key, and the highest IDs if no version holds one.
func (r *Registry) makeDurable(s *state, entries []entry) []entry {
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.tombstone || e.key.kind == highestIDsKind }) {
		return entries
	}
	after := r.fork(s)
	var durable []entry
	for _, e := range entries {
		if e.key.kind == highestIDsKind {
			for context, id := range e.highestIDs {
				after.raise(context, id)
			}
			continue
		}
		start := len(durable)
		if durable = append(durable, e); e.tombstone {
			durable = append(durable, after.otherSpellings(e.key)...)
		}
		after.suppose(durable[start:])
	}
	return append(after.markHighestIDs(), durable...)
}

// noLog stands in until Start.
type noLog struct{}

func (noLog) Lead(context.Context) error                    { return errStopped }
func (noLog) Append(context.Context, int64, []Record) error { return errStopped }
func (noLog) CatchUp(context.Context) error                 { return nil }
func (noLog) MaxAppendBytes() int                           { return 0 }
