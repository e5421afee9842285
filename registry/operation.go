package registry

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
)

// decision says which entries an operation needs, given a state that it must not
// change. It runs more than once, and what it notes on its last run counts.
type decision func(*state) ([]entry, error)

// operation is one request at work.
type operation struct {
	Caller
	ctx context.Context
	// repeatsOffline lets a write that changes nothing succeed while the log is away.
	repeatsOffline bool
	// restores marks the one kind of write that a standby takes.
	restores bool
	// subjects are those to which the operation would add a version.
	subjects []string
	// inSequencer is set while the sequencer runs the operation's decision.
	inSequencer bool
	// dryRun is nil unless the operation only predicts a write.
	dryRun *dryRun
}

func (c Caller) begin(ctx context.Context) *operation { return &operation{Caller: c, ctx: ctx} }

// errNeedsParse is how a decision leaves the sequencer when the state has changed
// so that a schema must be parsed or checked again. No client sees it.
var errNeedsParse = errors.New("the decision needs a parse, which may not run in the sequencer")

// maxAttempts bounds how often one write goes back to the sequencer.
const maxAttempts = 20

// write runs an operation that needs no parsed schema.
func (c Caller) write(ctx context.Context, decide decision) error { return c.begin(ctx).write(decide) }

// write decides first on the caller's goroutine, against the applied state. That
// answers refusals and repeats without the log, and does all parsing and checking
// where it holds up nobody else. The sequencer then decides again from what the
// first run remembered. If another write has made that useless, the sequencer
// hands the operation back, and the caller's goroutine does the slow work again.
func (op *operation) write(decide decision) error {
	if !op.restores {
		decide = onPrimary(decide)
	}
	r := op.registry
	behind := r.log.CatchUp(op.ctx)
	entries, err := decide(op.state())
	unchanged := err == nil && len(entries) == 0
	switch {
	case unchanged && op.repeatsOffline, statusOf(err) == http.StatusForbidden:
		return err
	case behind != nil:
		// Another node may have changed whatever the decision rests on.
		return logError(behind)
	case unchanged || err != nil:
		return err
	}

	waiting := r.waiting.Add(1)
	defer r.waiting.Add(-1)
	if waiting > int64(r.options.MaxQueuedWrites) {
		return fail(CodeOverloaded, "More than the limit of %d writes are waiting (max-queued-writes); try again shortly.", r.options.MaxQueuedWrites)
	}
	if err := r.log.Lead(op.ctx); err != nil {
		return logError(err)
	}
	// Writers of one subject take turns. Otherwise each one that got through would
	// send all the others back to be checked again.
	unlock, err := r.subjectLocks.lock(op.ctx, op.subjects)
	if err != nil {
		return logError(err)
	}
	defer unlock()

	for range maxAttempts {
		err := op.submit(decide)
		if !errors.Is(err, errNeedsParse) {
			return err
		}
		entries, err := decide(op.state())
		if err != nil || len(entries) == 0 {
			return err
		}
	}
	return fail(CodeOverloaded, "Other writes changed the subject %d times while this one was being checked; try again shortly.", maxAttempts)
}

// submit hands a decision to the sequencer and waits for the outcome.
func (op *operation) submit(decide decision) error {
	op.inSequencer = true
	defer func() { op.inSequencer = false }()
	w := &queuedWrite{ctx: op.ctx, decide: decide, done: make(chan struct{})}
	audit, audited := op.guard.(auditor)
	if audited {
		w.audited, w.author = true, audit.Author()
	}
	select {
	case op.registry.queue <- w:
	case <-op.registry.stopped:
		return logError(errStopped)
	case <-op.ctx.Done():
		return logError(op.ctx.Err())
	}
	<-w.done
	switch {
	case !w.changed || w.err != nil:
	case audited:
		audit.AuditChanges(w.events)
	case op.guard != nil:
		op.guard.Changed()
	}
	return w.err
}

// addsTo notes a subject whose lock the operation needs.
func (op *operation) addsTo(subject string) {
	at, listed := slices.BinarySearch(op.subjects, subject)
	if !listed {
		op.subjects = slices.Insert(slices.Clip(op.subjects), at, subject)
	}
}

// subjectLocks holds a lock for each subject that someone holds or waits for.
type subjectLocks struct {
	mu    sync.Mutex
	locks map[string]*subjectLock
}

type subjectLock struct {
	// held has a value while the lock is taken. Waiters get it in order of arrival.
	held  chan struct{}
	users int
}

// lock takes the locks of subjects, which are sorted so that no two writers can
// wait for each other.
func (l *subjectLocks) lock(ctx context.Context, subjects []string) (unlock func(), err error) {
	var taken []*subjectLock
	unlock = func() {
		for i, lock := range taken {
			<-lock.held
			l.count(subjects[i], -1)
		}
	}
	for _, subject := range subjects {
		lock := l.count(subject, +1)
		select {
		case lock.held <- struct{}{}:
			taken = append(taken, lock)
		case <-ctx.Done():
			l.count(subject, -1)
			unlock()
			return nil, ctx.Err()
		}
	}
	return unlock, nil
}

// count changes the number of a lock's users, and forgets a lock that has none.
func (l *subjectLocks) count(subject string, step int) *subjectLock {
	l.mu.Lock()
	defer l.mu.Unlock()
	lock := l.locks[subject]
	if lock == nil {
		lock = &subjectLock{held: make(chan struct{}, 1)}
		l.locks[subject] = lock
	}
	lock.users += step
	if lock.users == 0 {
		delete(l.locks, subject)
	}
	return lock
}
