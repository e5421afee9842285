// Package partition keeps one partition's log on disk: segments of batches, and
// a manifest that lists them and records a point up to which all is known, so
// that recovery reads only what came later.
package partition

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/broker/internal/watermark"
	"github.com/kanon/kanon/internal/base/kafka/batch"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

// Policy is how a log is cut up and cleaned. Times are in milliseconds, and a
// negative retention means no limit.
type Policy struct {
	SegmentBytes, SegmentMillis int64

	Delete                          bool
	RetentionBytes, RetentionMillis int64

	Compact                    bool
	MinDirtyRatio              float64
	MinLagMillis, MaxLagMillis int64
	TombstoneMillis            int64
}

// Env is what all the logs of a broker share.
type Env struct {
	FS     disk.FS
	Now    func() time.Time
	Logger *slog.Logger
	// Watermarks lets a log notice that it has lost records.
	Watermarks *watermark.File
}

// Guard runs work, which is the body of a goroutine, and logs and returns a panic
// in it as an error, so that a bug fails one job and not the process.
func (e Env) Guard(work func() error) error {
	err := fault.Catch(work)
	if bug, ok := errors.AsType[*fault.PanicError](err); ok {
		e.Logger.Error("the broker hit a bug", "panic", bug.Value, "stack", bug.Stack)
		return errors.New(bug.Error()) // An outer Guard need not log it again.
	}
	return err
}

// errClosed is what a client should hear of a log that was deleted under it.
var errClosed = kerr.NotLeaderForPartition

// Log is a partition. Its methods may be called concurrently.
type Log struct {
	env    Env
	dir    string
	policy atomic.Pointer[Policy]
	closed atomic.Bool

	// The locks are taken in this order.
	cleaning   sync.Mutex // Held while sealed segments are chosen and removed.
	committing sync.Mutex // Held to change the manifest or the list of segments.
	syncing    sync.Mutex // Held to sync the active segment.
	mu         sync.Mutex // Guards all below.

	watermark     *watermark.Slot
	segments      []*segment // Never empty; the last is the active one.
	producerState producerState
	progress      progress
	start         int64
	// synced is where the durable part ends, in offsets and in the active segment.
	synced entry
	// awaited is the offset after the last batch that must be synced before it is
	// read. visible is the high watermark: consumers read only below it.
	awaited, visible int64
	// checkpointed is the active segment's size in the manifest.
	checkpointed int64
	// failure stops all writes until the log is opened again.
	failure error
	// refused is the latest write that failed, until one as large has succeeded.
	refused  *refusal
	watchers map[chan<- struct{}]struct{}
}

// SetPolicy changes the policy from now on.
func (l *Log) SetPolicy(policy Policy) { l.policy.Store(&policy) }

func (l *Log) active() *segment { return l.segments[len(l.segments)-1] }
func (l *Log) now() int64       { return l.env.Now().UnixMilli() }

func (l *Log) writable() error {
	if l.closed.Load() {
		return errClosed
	}
	return l.failure
}

func (l *Log) fail(err error) error {
	if l.failure == nil {
		l.failure = fmt.Errorf("%s takes no writes until the broker is restarted: %w", l.dir, err)
		l.env.Logger.Error("a partition takes no writes until the broker is restarted", "dir", l.dir, "error", err)
	}
	return l.failure
}

// Append stores a checked batch and gives it its offsets. If the batch is a retry of
// one that is stored, it returns that one's receipt instead. If durable, readers see
// the batch only after Sync, which the caller must then call.
func (l *Log) Append(b batch.Batch, durable bool) (Receipt, error) {
	for {
		receipt, full, err := l.appendIfRoom(b, durable)
		if full == nil {
			return receipt, err
		}
		err = l.roll(full)
		if err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			return Receipt{}, l.refuse(b, err)
		}
	}
}

// appendIfRoom is Append, except that it returns the active segment as full if a new
// one must be started first. That takes locks which come before l.mu.
func (l *Log) appendIfRoom(b batch.Batch, durable bool) (_ Receipt, full *segment, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return Receipt{}, nil, err
	}
	duplicate, err := l.producerState.check(b)
	if err != nil {
		return Receipt{}, nil, err
	}
	if duplicate != nil {
		return *duplicate, nil, nil
	}
	active, now := l.active(), l.now()
	if active.Size > 0 && active.Size+b.Size() > l.policy.Load().SegmentBytes || l.activeTooOld(now) {
		return Receipt{}, active, nil
	}
	b.Place(active.Next)
	err = active.write(b, now)
	if err != nil {
		return Receipt{}, nil, l.undoWrite(b, err)
	}
	// A smaller batch may fit into what is left of a disk that is still full.
	if l.refused != nil && b.Size() >= l.refused.size {
		l.refused = nil
	}
	l.producerState.apply(b, now)
	if durable {
		l.awaited = active.Next
	}
	l.publish()
	return receiptOf(b), nil, nil
}

// undoWrite cuts off the part of a batch that a failed write may have left.
func (l *Log) undoWrite(b batch.Batch, cause error) error {
	active := l.active()
	err := active.data.Truncate(active.Size)
	if err != nil {
		return l.fail(errors.Join(cause, err))
	}
	return l.refuse(b, cause)
}

// refuse notes a write that failed but left the log sound, as on a full disk.
func (l *Log) refuse(b batch.Batch, err error) error {
	l.producerState.expect(b, l.now())
	if l.refused == nil && l.writable() == nil {
		l.env.Logger.Error("a partition is refusing writes", "dir", l.dir, "error", err)
	}
	l.refused = &refusal{err, b.Size()}
	return err
}

// Expect notes that a batch was refused for now and will come again, so that
// its producer's later batches cannot overtake it.
func (l *Log) Expect(b batch.Batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producerState.expect(b, l.now())
}

func (l *Log) activeTooOld(now int64) bool {
	active, policy := l.active(), l.policy.Load()
	maxAge := policy.SegmentMillis
	if policy.Compact {
		maxAge = min(maxAge, policy.MaxLagMillis)
	}
	return active.Size > 0 && now-active.FirstWrite > maxAge
}

// publish moves the high watermark, l.visible, over every batch that no longer waits
// for an fsync, and wakes the readers.
func (l *Log) publish() {
	visible := max(l.visible, l.synced.offset)
	if l.awaited <= l.synced.offset {
		visible = l.active().Next
	}
	if visible != l.visible {
		l.visible = visible
		l.wake()
	}
}

func (l *Log) wake() {
	for watcher := range l.watchers {
		select {
		case watcher <- struct{}{}:
		default:
		}
	}
}

// Watch signals on a buffered channel whenever there may be more to read.
func (l *Log) Watch(signal chan<- struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchers[signal] = struct{}{}
}

// Unwatch undoes Watch.
func (l *Log) Unwatch(signal chan<- struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.watchers, signal)
}

// Sync returns once the offsets before next are durable. Callers that wait
// together share one fsync.
func (l *Log) Sync(next int64) error {
	l.mu.Lock()
	done := l.synced.offset >= next
	l.mu.Unlock()
	if done {
		return nil
	}
	l.syncing.Lock()
	defer l.syncing.Unlock()

	l.mu.Lock()
	active := l.active()
	end := entry{offset: active.Next, position: active.Size}
	done, nothingNew, err := l.synced.offset >= next, l.synced == end, l.writable()
	l.mu.Unlock()
	if done {
		return nil // The fsync that this call waited behind has covered it.
	}
	if err != nil || nothingNew {
		return err
	}

	// Appends go on during the fsync, and the next fsync covers them all.
	err = active.data.Sync()

	l.mu.Lock()
	defer l.mu.Unlock()
	return l.finishSync(end, err)
}

// SyncAll makes all that has been appended durable.
func (l *Log) SyncAll() error {
	l.mu.Lock()
	next, err := l.active().Next, l.failure
	l.mu.Unlock()
	if err != nil {
		return err // Records may have been dropped.
	}
	return l.Sync(next)
}

// finishSync records how a sync of the active segment up to end went.
func (l *Log) finishSync(end entry, err error) error {
	active := l.active()
	if err != nil {
		// The kernel may now cache bytes that it will never write. Left in the
		// file, they would pass the next recovery and vanish later.
		l.visible = min(l.visible, l.synced.offset)
		active.Next, active.Size = l.synced.offset, l.synced.position
		return l.fail(errors.Join(err, active.data.Truncate(active.Size)))
	}
	l.markSynced(end)
	return nil
}

// markSynced shows readers the log up to end, which is durable, and records end in
// the index and the watermarks. By those records recovery tells lost or damaged
// batches from a write that never finished. If one cannot be written, the record
// before it stays, which claims less than is on disk and so does no harm.
func (l *Log) markSynced(end entry) {
	l.synced = end
	_ = l.active().index.put(syncedSlot, end)
	l.putWatermark()
	l.publish()
}

func (l *Log) putWatermark() { l.watermark.Put(watermark.Mark{Start: l.start, End: l.synced.offset}) }

// OpenTransactions returns the epoch of each producer that has a transaction open here.
func (l *Log) OpenTransactions() map[int64]int16 {
	l.mu.Lock()
	defer l.mu.Unlock()
	epochs := map[int64]int16{}
	for id := range l.producerState.Open {
		epochs[id] = l.producerState.Producers[id].Epoch
	}
	return epochs
}

// CloseDeleted is Close for a log that will not be opened again.
func (l *Log) CloseDeleted() {
	l.Close()
	l.watermark.Release()
}

// Close waits for work in progress and closes the files, syncing nothing.
func (l *Log) Close() {
	if l.closed.Swap(true) {
		return
	}
	for _, lock := range []*sync.Mutex{&l.cleaning, &l.committing, &l.syncing, &l.mu} {
		lock.Lock()
		defer lock.Unlock()
	}
	for _, s := range l.segments {
		s.release()
	}
	l.wake()
}
