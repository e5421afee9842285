package consumer

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// autoCommitInterval is the least time between the commits that reads make.
	autoCommitInterval = 5 * time.Second
	// fetcherIdleTimeout is how long records stay buffered for a client that does not read.
	fetcherIdleTimeout = 10 * time.Second
)

// ErrFull is what a Sink returns for a record that must wait for the next read.
var ErrFull = errors.New("the read is full")

// Sink collects the records of one read.
type Sink interface {
	// Take adds a record. An error ends the read before that record, which the
	// next read meets again. It is the read's own error only if nothing was taken.
	Take(*kgo.Record) error
	// Satisfied reports whether the read can end without waiting for more records.
	Satisfied() bool
}

// Delivery is a read whose records are on their way to the client. The consumer
// takes no other call until End.
type Delivery struct {
	consumer *Consumer
	done     func()
	// reached holds the offset after the last record taken from each partition.
	reached map[*position]*int64
	// blocksRebalance is set while the delivery holds the consumer's delivering.
	blocksRebalance bool
	taken           int
}

// Read gives sink the next records. It returns once sink is satisfied and no
// more are at hand, or after wait. The time to join the group comes on top.
func (c *Consumer) Read(ctx context.Context, wait time.Duration, sink Sink) (_ *Delivery, err error) {
	ctx, done, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	d := &Delivery{consumer: c, done: done, reached: map[*position]*int64{}}
	handedOver := false
	defer func() {
		if !handedOver {
			d.End(false)
		}
	}()
	if err := c.prepareRead(ctx); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(wait)
	// A round ends early, with nothing taken, if the partitions change.
	for d.taken == 0 && err == nil && time.Now().Before(deadline) {
		err = d.collect(ctx, deadline, sink)
	}
	switch {
	case c.alive.Err() != nil:
		return nil, ErrClosed
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case d.taken == 0 && err != nil:
		return nil, err
	}
	handedOver = true
	return d, nil
}

func (c *Consumer) prepareRead(ctx context.Context) error {
	if c.source == unset {
		return StateError("it has no subscription and no assigned partitions")
	}
	if time.Since(c.lastCommit) >= autoCommitInterval {
		if err := c.autoCommit(ctx); err != nil && ctx.Err() == nil {
			c.config.Logger.Warn("an automatic commit failed, and will be tried again", "group", c.config.Group, "reason", err)
		}
	}
	if err := c.rematch(ctx); err != nil {
		return err
	}
	return c.awaitJoin(ctx)
}

// collect takes records for as long as the positions change only by its own doing.
func (d *Delivery) collect(ctx context.Context, deadline time.Time, sink Sink) error {
	c := d.consumer
	if err := c.locate(ctx); err != nil {
		return err
	}
	positions, changed, err := c.startFetcher()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	go func() {
		select {
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	if c.fetcher == nil {
		<-ctx.Done()
		return d.interrupted(ctx, changed)
	}

	// Records come in runs of one partition, which is looked up once for each run.
	var run Partition
	var reached *int64
	for d.taken == 0 || c.fetcher.Buffered() || !sink.Satisfied() {
		record, err := c.fetcher.Peek(ctx)
		if replaced, ok := errors.AsType[*ReplacedError](err); ok {
			c.dropFetcher()
			c.startOver(replaced)
			return nil
		}
		if err != nil && ctx.Err() != nil {
			return d.interrupted(ctx, changed)
		}
		if err != nil {
			c.dropFetcher()
			return err
		}
		if !d.blockRebalance(changed) {
			return nil
		}
		if !record.Attrs.IsControl() {
			if err := sink.Take(record); err != nil {
				return err
			}
			d.taken++
		}
		if from := (Partition{record.Topic, record.Partition}); from != run {
			run, reached = from, new(int64)
			d.reached[positions[run]] = reached
		}
		*reached = record.Offset + 1
		c.fetcher.Pop()
	}
	return nil
}

// interrupted returns the error, if there is one, of a round whose wait has ended.
func (d *Delivery) interrupted(ctx context.Context, changed <-chan struct{}) error {
	if d.taken == 0 {
		// Only transaction markers were passed, and nobody has to receive those.
		d.advance()
	}
	select {
	case <-changed:
		return nil
	default:
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if d.consumer.config.Budget.spent() {
		return ErrBudget
	}
	return nil
}

// blockRebalance reports whether the partitions are still the consumer's, and if
// so makes a rebalance wait for this delivery.
func (d *Delivery) blockRebalance(changed <-chan struct{}) bool {
	if d.blocksRebalance {
		return true
	}
	d.consumer.delivering <- struct{}{}
	select {
	case <-changed:
		<-d.consumer.delivering
		return false
	default:
		d.blocksRebalance = true
		return true
	}
}

// startFetcher makes the fetcher that fits the positions, or none if there is
// nothing to fetch. It returns them, with what announces their next change.
func (c *Consumer) startFetcher() (map[Partition]*position, <-chan struct{}, error) {
	c.mu.Lock()
	positions, epoch, changed, failure := maps.Clone(c.positions), c.epoch, c.changed, c.member.failure
	from := map[Partition]Start{}
	for p, at := range positions {
		if at.next == unknown {
			// The partition came after locate, which the next round runs again.
			c.mu.Unlock()
			c.dropFetcher()
			again := make(chan struct{})
			close(again)
			return nil, again, nil
		}
		from[p], at.used = Start{at.next, at.topicID}, true
	}
	c.mu.Unlock()

	if c.fetcherEpoch != epoch {
		c.dropFetcher()
	}
	if failure != nil || c.fetcher != nil || len(from) == 0 {
		return positions, changed, failure
	}
	fetcher, err := NewFetcher(c.config.Kafka, c.config.Budget, from)
	if err == nil {
		c.fetcher, c.fetcherEpoch = fetcher, epoch
	}
	return positions, changed, err
}

// End says whether the client got the records. If it did not, the next read has them again.
func (d *Delivery) End(delivered bool) {
	defer d.done()
	c := d.consumer
	if !delivered && len(d.reached) > 0 {
		clear(d.reached)
		c.dropFetcher()
	}
	d.advance()
	if c.fetcher != nil {
		c.idle.Reset(fetcherIdleTimeout)
	}
}

// advance moves the positions past what has been taken, and lets a rebalance go on.
func (d *Delivery) advance() {
	d.consumer.mu.Lock()
	for at, next := range d.reached {
		at.next = *next
	}
	d.consumer.mu.Unlock()
	clear(d.reached)
	if d.blocksRebalance {
		<-d.consumer.delivering
		d.blocksRebalance = false
	}
}

func (c *Consumer) dropIdleFetcher() {
	select {
	case c.turn <- struct{}{}:
		c.dropFetcher()
		<-c.turn
	default:
		// A call is under way. If that is a read, it sets the timer anew.
		c.idle.Reset(fetcherIdleTimeout)
	}
}

func (c *Consumer) dropFetcher() {
	if c.fetcher != nil {
		c.fetcher.Close()
		c.fetcher = nil
	}
}
