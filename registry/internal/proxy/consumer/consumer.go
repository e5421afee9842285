// Package consumer is a Kafka consumer for a client that comes and goes, as one
// that speaks HTTP does.
//
// It keeps three things apart. The membership of the group runs in the
// background, so an idle consumer holds up no rebalance. The positions say how
// far records have been delivered, and nothing else is ever committed unasked.
// The fetcher reads ahead of the positions, and can be dropped at any time
// without loss.
package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Partition names one partition of a topic.
type Partition struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
}

func (p Partition) String() string { return fmt.Sprintf("partition %d of topic %q", p.Index, p.Topic) }

// Compare orders partitions by topic and index.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, q.Topic), cmp.Compare(p.Index, q.Index))
}

// Reset says where to start in a partition for which the group has no offset.
type Reset string

// The values of Kafka's auto.offset.reset.
const (
	Latest   Reset = "latest"
	Earliest Reset = "earliest"
	None     Reset = "none"
)

// Valid reports whether r is one of those values.
func (r Reset) Valid() bool { return r == Latest || r == Earliest || r == None }

// Config describes one consumer.
type Config struct {
	// Kafka connects the clients that the consumer makes for itself.
	Kafka      []kgo.Opt
	Group      string
	Reset      Reset
	AutoCommit bool
	// SessionTimeout is how long the group waits for this member if the process dies.
	SessionTimeout time.Duration
	// Mark starts the metadata of every commit, and is left out when commits are read.
	Mark   string
	Budget *Budget
	Logger *slog.Logger
}

// StateError is a call that the consumer's state does not allow.
type StateError string

func (e StateError) Error() string { return string(e) }

// ErrClosed is the error of any call after Close.
var ErrClosed = errors.New("the consumer is closed")

// source says how a consumer came by its partitions. The kinds exclude each other.
type source string

const (
	unset     source = ""
	byTopics  source = "subscribed to topics"
	byPattern source = "subscribed to a pattern"
	byHand    source = "assigned partitions"
)

// position is how far one partition has been delivered.
type position struct {
	// next is the offset after the last delivered record, or unknown.
	next int64
	// committed is what this consumer last committed, or unknown.
	committed int64
	// used is set by a read or a seek. Before that, next is not committed, except
	// that a rebalance hands on where "latest" was.
	used, fromLatest bool
	// topicID is that of the topic in which next counts.
	topicID TopicID
}

const unknown = -1

// Consumer is safe for concurrent use. Its calls take turns.
type Consumer struct {
	config Config
	// alive ends with Close, and cuts short the call that has the turn.
	alive context.Context
	end   context.CancelFunc
	// turn is held by the call under way. It guards the fields below it.
	turn chan struct{}

	client       *kgo.Client
	source       source
	subscription subscription
	fetcher      *Fetcher
	// fetcherEpoch is the epoch of the positions from which the fetcher started.
	fetcherEpoch int
	idle         *time.Timer
	lastCommit   time.Time

	// mu guards what the group's callbacks change too.
	mu        sync.Mutex
	positions map[Partition]*position
	// epoch counts the changes of positions other than by delivery. changed is
	// closed and replaced at each.
	epoch   int
	changed chan struct{}
	member  membership

	// delivering is held from the first record that a read takes to the end of
	// its delivery, so that a rebalance can wait for that.
	delivering chan struct{}
}

// New returns a consumer that has no partitions yet. It connects at first use.
func New(config Config) (*Consumer, error) {
	resets := map[Reset]kgo.Offset{Earliest: kgo.NewOffset().AtStart(), Latest: kgo.NewOffset().AtEnd(), None: kgo.NoResetOffset()}
	config.Kafka = append(slices.Clip(config.Kafka), kgo.ConsumeResetOffset(resets[config.Reset]), kgo.MetadataMinAge(metadataMinAge))
	c := &Consumer{
		config: config, turn: make(chan struct{}, 1), delivering: make(chan struct{}, 1), changed: make(chan struct{}), lastCommit: time.Now(),
	}
	c.alive, c.end = context.WithCancel(context.Background())
	c.idle = time.AfterFunc(fetcherIdleTimeout, c.dropIdleFetcher)
	c.idle.Stop()
	var err error
	c.client, err = kgo.NewClient(config.Kafka...)
	return c, err
}

// begin waits for the turn. The context that it returns also ends with Close.
func (c *Consumer) begin(ctx context.Context) (_ context.Context, done func(), _ error) {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if c.alive.Err() != nil {
		<-c.turn
		return nil, nil, ErrClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(c.alive, cancel)
	return ctx, func() {
		detach()
		cancel()
		<-c.turn
	}, nil
}

// inTurn runs one call.
func (c *Consumer) inTurn(ctx context.Context, call func(context.Context) error) error {
	ctx, done, err := c.begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	return call(ctx)
}

func (c *Consumer) admin() *kadm.Client { return kadm.NewClient(c.client) }

// change alters the positions, and tells a read under way that its fetcher is out of date.
func (c *Consumer) change(alter func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	alter()
	c.epoch++
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Consumer) requireSource(wanted source) error {
	if c.source != unset && c.source != wanted {
		return StateError("it has been " + string(c.source) + "; delete its subscription first")
	}
	return nil
}

// Assign replaces the partitions that the consumer reads without joining its group.
func (c *Consumer) Assign(ctx context.Context, partitions []Partition) error {
	return c.inTurn(ctx, func(ctx context.Context) error {
		if err := c.requireSource(byHand); err != nil {
			return err
		}
		if len(partitions) == 0 {
			return c.unsubscribe(ctx)
		}
		if err := c.autoCommit(ctx); err != nil {
			return err
		}
		c.source = byHand
		c.change(func() { c.positions = keep(c.positions, partitions) })
		return c.locateEarly(ctx)
	})
}

// keep returns a position for each partition: the earlier one if there is one.
func keep(earlier map[Partition]*position, partitions []Partition) map[Partition]*position {
	kept := map[Partition]*position{}
	for _, p := range partitions {
		kept[p] = cmp.Or(earlier[p], &position{next: unknown, committed: unknown})
	}
	return kept
}

// Assignment lists the partitions that the consumer reads now, in order.
func (c *Consumer) Assignment() []Partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Keys(c.positions), Partition.Compare)
}

// Unsubscribe gives up the subscription or the assigned partitions.
func (c *Consumer) Unsubscribe(ctx context.Context) error { return c.inTurn(ctx, c.unsubscribe) }

func (c *Consumer) unsubscribe(ctx context.Context) error {
	if err := c.autoCommit(ctx); err != nil {
		return err
	}
	c.dropFetcher()
	c.source, c.subscription = unset, subscription{}
	err := c.replaceClient(ctx)
	c.change(func() { c.positions = nil })
	return err
}

// Close commits if auto-commit is on, and leaves the group. The consumer is
// closed even if the commit fails.
func (c *Consumer) Close(ctx context.Context) error {
	c.end()
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	err := c.autoCommit(ctx)
	c.dropFetcher()
	c.closeClient(ctx)
	return err
}
