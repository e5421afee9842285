package registry

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kanon/kanon/internal/client/kanonapi"
)

// The sequencer is the one goroutine that puts writes in order. It takes all the
// writes that are waiting, decides each against the applied state plus the writes
// before it, and appends their records together. Every write waits for it, so it
// never parses a schema or runs a check: see [operation.write].

// queuedWrite is an operation that waits for the sequencer.
type queuedWrite struct {
	ctx    context.Context
	decide decision
	// audited asks for events, and author is stored with the records.
	audited bool
	author  []byte
	// The sequencer sets changed, events and err, and then closes done.
	changed bool
	events  []kanonapi.Event
	err     error
	done    chan struct{}
}

// finish wakes the writer. An error replaces the outcome of the write's decision.
func (w *queuedWrite) finish(err error) {
	if err != nil {
		w.err = err
	}
	close(w.done)
}

var errStopped = errors.New("the registry takes no writes now")

// Start lets the registry write to the log that feeds its Apply. It must come
// before any operation of a Caller.
func (r *Registry) Start(log Log) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r.log, r.queue = log, make(chan *queuedWrite)
	r.stopped = ctx.Done()
	r.stop = func() { cancel(); running.Wait() }
	running.Go(func() { r.sequence(ctx) })
}

// Stop fails the writes that are waiting, and all later ones.
func (r *Registry) Stop() { r.stop() }

func (r *Registry) sequence(ctx context.Context) {
	var next *queuedWrite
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

// poll returns a waiting write, or nil if there is none.
func (r *Registry) poll() *queuedWrite {
	select {
	case w := <-r.queue:
		return w
	default:
		return nil
	}
}

// commit makes one append out of w and the writes that wait behind it. It returns
// the write that no longer fitted, if there is one, to start the next append.
func (r *Registry) commit(ctx context.Context, w *queuedWrite) (leftOver *queuedWrite) {
	err := r.log.Lead(ctx)
	if err != nil {
		for ; w != nil; w = r.poll() {
			w.finish(logError(err))
		}
		return nil
	}
	applied := r.applied.Load()
	batch := appendBatch{registry: r, applied: applied, pending: applied, room: r.log.MaxAppendBytes()}
	for w != nil && batch.add(w) {
		if len(batch.records) == 0 {
			// The write changed nothing and saw only applied state, so its outcome stands.
			w.finish(nil)
			return nil
		}
		w = r.poll()
	}
	// Even a refusal may rest on the pending records, so it shares their fate.
	err = r.log.Append(ctx, applied.offset, batch.records)
	for _, member := range batch.writes {
		member.finish(logError(err))
	}
	return w
}

// appendBatch gathers the writes of one append.
type appendBatch struct {
	registry *Registry
	writes   []*queuedWrite
	records  []Record
	// room is how many more bytes the append may take.
	room int
	// pending is applied plus the writes so far, except for the entries of the last
	// one. Those wait in unstaged, so that a lone write needs no copy of the state.
	applied, pending *state
	unstaged         []entry
}

// add decides a write and takes in its records or its refusal. It reports false if
// the records must wait for the next append.
func (b *appendBatch) add(w *queuedWrite) bool {
	s := b.state()
	entries, err := b.registry.decide(w, s)
	records, size := encodeAll(entries)
	if len(b.records) > 0 && size > max(b.room, 0) {
		return false
	}
	if size > b.room && len(records) > 0 && !s.addsNothing(entries) {
		err, records = tooLarge(size, b.room), nil
	}
	w.err, w.changed = err, len(records) > 0
	b.writes = append(b.writes, w)
	if w.changed {
		w.attribute(b.registry, s, entries, records)
		b.records, b.room, b.unstaged = append(b.records, records...), b.room-size, entries
	}
	return true
}

// state returns the applied state plus all the writes in the batch.
func (b *appendBatch) state() *state {
	if len(b.unstaged) > 0 {
		if b.pending == b.applied {
			b.pending = b.registry.fork(b.applied)
		}
		b.pending.stage(b.unstaged)
		b.unstaged = nil
	}
	return b.pending
}

// decide returns all the entries that a write needs on a state.
func (r *Registry) decide(w *queuedWrite, s *state) ([]entry, error) {
	if w.ctx.Err() != nil {
		return nil, logError(w.ctx.Err())
	}
	entries, err := w.decide(s)
	if err != nil {
		return nil, err
	}
	return r.makeDurable(s, entries), nil
}

func encodeAll(entries []entry) (records []Record, size int) {
	for _, e := range entries {
		record := e.record()
		records = append(records, record)
		size += len(record.Key) + len(record.Value) + RecordOverhead
	}
	return records, size
}

func tooLarge(size, limit int) error {
	return fail(CodeTooLarge, "The write takes %d bytes, and the schemas topic's limit is %d (max.message.bytes).", size, limit)
}

// addsNothing reports whether entries only remove things or write stored versions
// again, as a soft delete does. Such a write may exceed the log's limit, because
// another registry may have stored the schema compressed, and the log will try that too.
func (s *state) addsNothing(entries []entry) bool {
	return !slices.ContainsFunc(entries, func(e entry) bool {
		restates := e.version() != nil && s.version(e.key.subject, e.key.version) != nil
		return !e.tombstone && !restates && e.key.kind != highestIDsKind
	})
}

// stage applies entries that are not in the log yet to a fork of the state.
func (s *state) stage(entries []entry) {
	for _, e := range entries {
		s.offset++
		_ = s.apply(e) // An entry that loses a clash changes nothing, here as in the log.
	}
}

// makeDurable adds what an operation needs to outlast compaction. Each removed key
// gets a tombstone for every variant of its bytes. If a context's highest ID is no
// longer held by any version, the record of highest IDs goes first.
func (r *Registry) makeDurable(s *state, entries []entry) []entry {
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.tombstone || e.key.kind == highestIDsKind }) {
		return entries
	}
	after := r.fork(s)
	var durable []entry
	for _, e := range entries {
		if e.key.kind == highestIDsKind {
			highest, _ := e.value.(map[string]int)
			for context, id := range highest {
				after.raise(context, id)
			}
			continue
		}
		step := []entry{e}
		if e.tombstone {
			step = append(step, after.variantTombstones(e.key)...)
		}
		after.stage(step)
		durable = append(durable, step...)
	}
	return append(after.markHighestIDs(), durable...)
}

// noLog stands in until Start.
type noLog struct{}

func (noLog) Lead(context.Context) error                    { return errStopped }
func (noLog) Append(context.Context, int64, []Record) error { return errStopped }
func (noLog) CatchUp(context.Context) error                 { return nil }
func (noLog) MaxAppendBytes() int                           { return 0 }
