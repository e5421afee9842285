// Package registry is the schema registry as a state machine over the records
// of the schemas topic. A write is decided against the state, appended to the
// log, read back, applied and only then answered; replay uses the same Apply.
// Reads see an immutable snapshot and wait for nothing.
//
// Most programs want package server, which adds the log and the HTTP API, or
// package registrytest. A few names here are exported only for Kanon's own packages,
// and say so.
//
// To read the code, start with operation.go and sequencer.go, which carry a write,
// then register.go, which decides on a schema, and kinds.go, which lists the records.
package registry

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/registry/internal/throttle"
	"github.com/kanon/kanon/schemas"
)

// The defaults of Options.
const (
	DefaultMaxSchemaBytes  = 4 << 20
	DefaultMaxQueuedWrites = 1024
	DefaultMaxParseMemory  = 256 << 20
)

// Options configure a Registry. A zero field means its default.
type Options struct {
	// DefaultLevel applies where no config gives a level; BACKWARD by default.
	DefaultLevel compat.Level
	// MaxSchemaBytes bounds a schema's text.
	MaxSchemaBytes int
	Limits         schemas.Limits
	// MaxParseMemory bounds the memory of all parses and checks under way, in bytes.
	// Further ones wait their turn.
	MaxParseMemory int
	// MaxQueuedWrites bounds the writes that wait for the log.
	MaxQueuedWrites int
	// IgnoreSeq applies records whose key has a "seq" other than their offset.
	// Those are void in a topic that Redpanda wrote, but not in a copy of one.
	IgnoreSeq bool
	Logger    *slog.Logger
}

// Registry holds the applied state and sequences writes.
type Registry struct {
	options Options
	applied atomic.Pointer[state]
	// forking serializes forks, which mark the forked trees as shared.
	forking     sync.Mutex
	recalled    recallCache
	parseMemory parseMemory
	explaining  throttle.Gate
	watcher     Watcher
	// readersOf is nil unless UseReaders has been called.
	readersOf func(ctx context.Context, subject string) ([]readerset.Reader, error)

	log          Log
	queue        chan *queuedWrite
	subjectLocks subjectLocks
	waiting      atomic.Int64
	stopped      <-chan struct{}
	stop         func()
}

// New returns an empty registry. It serves reads of whatever is applied to it,
// and writes once it is started.
func New(options Options) *Registry {
	options.DefaultLevel = cmp.Or(options.DefaultLevel, compat.Backward)
	options.MaxSchemaBytes = cmp.Or(options.MaxSchemaBytes, DefaultMaxSchemaBytes)
	options.MaxQueuedWrites = cmp.Or(options.MaxQueuedWrites, DefaultMaxQueuedWrites)
	options.MaxParseMemory = cmp.Or(options.MaxParseMemory, DefaultMaxParseMemory)
	options.Limits = options.Limits.WithDefaults()
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	r := &Registry{options: options, explaining: throttle.New(), log: noLog{}, stop: func() {}}
	r.parseMemory, r.subjectLocks.locks = newParseMemory(options.MaxParseMemory), map[string]*subjectLock{}
	r.applied.Store(newState())
	return r
}

// Apply applies records of the schemas topic, and makes them visible together.
// Records that cannot be used are skipped and listed by Problems. Calls must
// not overlap.
func (r *Registry) Apply(records []Record) {
	s := r.fork(r.applied.Load())
	var events []kanonapi.Event
	for i, decoded := range decodeAll(records, r.options.IgnoreSeq) {
		s.offset = records[i].Offset
		event, changes := r.eventOf(s, &records[i], decoded)
		err := s.applyDecoded(decoded)
		if err != nil {
			r.options.Logger.Warn("skipped a record of the schemas topic", "offset", s.offset, "reason", err)
		} else if changes {
			events = append(events, event)
		}
	}
	r.applied.Store(s)
	if len(events) > 0 {
		r.watcher.Applied(events)
	}
}

// fork returns a copy of s that can be changed.
func (r *Registry) fork(s *state) *state {
	r.forking.Lock()
	defer r.forking.Unlock()
	return s.clone()
}

// Stats are counts for monitoring.
type Stats struct {
	// Subjects and Versions include the soft-deleted ones.
	Subjects, Versions int
	SkippedRecords     int
	QueuedWrites       int
	// Offset is that of the last applied record, or -1.
	Offset int64
}

// Stats returns the current counts.
func (r *Registry) Stats() Stats {
	s := r.applied.Load()
	return Stats{s.subjects.Len(), s.bySubject.size, s.skippedCount, int(r.waiting.Load()), s.offset}
}
