package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// joinTimeout is how long a call waits for the consumer's first assignment.
	// Apache Kafka delays the first rebalance of a group by three seconds.
	joinTimeout = 10 * time.Second
	// heartbeatInterval is also how soon a member hears of a rebalance.
	heartbeatInterval = 500 * time.Millisecond
	// metadataMinAge is how soon a client may ask again about a missing topic.
	metadataMinAge = 250 * time.Millisecond
	// rematchInterval is how often reads match a pattern against the topics anew,
	// and how often a member looks for new partitions.
	rematchInterval = 5 * time.Second
	// deliveryGrace is how long a rebalance waits for records that are on their
	// way to the client. After that, the partition's next owner reads them again.
	deliveryGrace = 2 * time.Second
	// revokeCommitTimeout bounds the commit that precedes a rebalance.
	revokeCommitTimeout = 10 * time.Second
)

// subscription is what a member of the group has asked for.
type subscription struct {
	// topics are those that were named, or that the pattern matched at matchedAt.
	topics    []string
	matches   func(topic string) bool
	matchedAt time.Time
	// older holds the topics that existed when the consumer subscribed.
	older map[string]topicState
}

// predates reports whether a partition is newer than the subscription, and so are all its records.
func (s subscription) predates(p Partition, id TopicID) bool {
	older := s.older[p.Topic]
	return p.Index >= older.partitions || id.Replaces(older.id)
}

// membership is what the callbacks of one group client know.
type membership struct {
	// joined is set by the first assignment, and rebalancing from a revocation to
	// the next assignment.
	joined, rebalancing bool
	// leaving is set when the consumer gives up its partitions by its own choice.
	leaving bool
	// revoked are the positions that were given up in revokedIn, a generation of the group.
	revoked   map[Partition]*position
	revokedIn int32
	// failure is why the group would not take the member.
	failure error
}

// Subscribe joins the group for these topics in place of any earlier ones. It
// waits for the first assignment, so that a seek or a read can follow at once.
func (c *Consumer) Subscribe(ctx context.Context, topics []string) error {
	return c.subscribe(ctx, byTopics, subscription{topics: slices.Compact(slices.Sorted(slices.Values(topics)))})
}

// SubscribeMatching is Subscribe for the topics that match, now or later.
func (c *Consumer) SubscribeMatching(ctx context.Context, matches func(topic string) bool) error {
	return c.subscribe(ctx, byPattern, subscription{matches: matches})
}

func (c *Consumer) subscribe(ctx context.Context, source source, wanted subscription) error {
	return c.inTurn(ctx, func(ctx context.Context) error {
		if err := c.requireSource(source); err != nil {
			return err
		}
		existing, err := describeTopics(ctx, c.client, wanted.topics...)
		if err != nil {
			return err
		}
		wanted.older = existing
		if source == byPattern {
			wanted.topics, wanted.matchedAt = wanted.matching(existing), time.Now()
		}
		earlier := c.subscription.topics
		c.source, c.subscription = source, wanted
		if err := c.changeTopics(ctx, earlier); err != nil {
			return err
		}
		if err := c.awaitJoin(ctx); err != nil {
			return err
		}
		return c.locateEarly(ctx)
	})
}

func (s subscription) matching(topics map[string]topicState) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(topics)), func(topic string) bool { return !s.matches(topic) })
}

// Subscription lists the topics that were named, or that the pattern has matched.
func (c *Consumer) Subscription(ctx context.Context) (topics []string, err error) {
	err = c.inTurn(ctx, func(ctx context.Context) error {
		err := c.rematch(ctx)
		topics = slices.Clone(c.subscription.topics)
		return err
	})
	return topics, err
}

// rematch brings a pattern's topics up to date, if that is due.
func (c *Consumer) rematch(ctx context.Context) error {
	s := &c.subscription
	if c.source != byPattern || len(s.topics) > 0 && time.Since(s.matchedAt) < rematchInterval {
		return nil
	}
	existing, err := describeTopics(ctx, c.client)
	if err != nil {
		return err
	}
	earlier := s.topics
	s.topics, s.matchedAt = s.matching(existing), time.Now()
	return c.changeTopics(ctx, earlier)
}

// changeTopics makes the membership follow the subscription's topics.
func (c *Consumer) changeTopics(ctx context.Context, earlier []string) error {
	topics := c.subscription.topics
	switch {
	case slices.Equal(earlier, topics):
		return nil
	case len(topics) == 0:
		return c.replaceClient(ctx)
	case len(earlier) == 0:
		return c.replaceClient(ctx, c.groupOptions()...)
	}
	c.change(func() { c.member.joined = false })
	c.client.AddConsumeTopics(topics...)
	c.client.PurgeTopicsFromConsuming(slices.DeleteFunc(earlier, func(topic string) bool { return slices.Contains(topics, topic) })...)
	return nil
}

// groupOptions make a client that is a member of the group, and fetches nothing.
func (c *Consumer) groupOptions() []kgo.Opt {
	fetchNothing := func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
		return nil, nil
	}
	return []kgo.Opt{
		kgo.ConsumerGroup(c.config.Group), kgo.ConsumeTopics(c.subscription.topics...),
		kgo.HeartbeatInterval(heartbeatInterval), kgo.SessionTimeout(c.config.SessionTimeout), kgo.MetadataMaxAge(rematchInterval),
		// An eager rebalance takes one round, so a new member's first assignment is its real one.
		kgo.Balancers(kgo.StickyBalancer(), kgo.RangeBalancer(), kgo.RoundRobinBalancer()),
		kgo.DisableAutoCommit(), kgo.AdjustFetchOffsetsFn(fetchNothing), kgo.ConsumeResetOffset(kgo.NewOffset()),
		kgo.OnPartitionsAssigned(c.onAssigned), kgo.OnPartitionsRevoked(c.onRevoked), kgo.OnPartitionsLost(c.onLost),
		kgo.WithHooks(groupErrors{c}),
	}
}

// replaceClient leaves the group, if the consumer is in it, and makes a new client.
func (c *Consumer) replaceClient(ctx context.Context, options ...kgo.Opt) error {
	c.closeClient(ctx)
	c.change(func() { c.member = membership{} })
	client, err := kgo.NewClient(slices.Concat(c.config.Kafka, options)...)
	if err == nil {
		c.client = client
	}
	return err
}

func (c *Consumer) closeClient(ctx context.Context) {
	c.change(func() { c.member.leaving = true })
	_ = c.client.LeaveGroupContext(ctx) // Otherwise the group drops the member after its session timeout.
	c.client.Close()
}

// awaitJoin waits, up to joinTimeout, until the group has first given the consumer
// its share of the topics. If none of them exists, there is nothing to wait for.
func (c *Consumer) awaitJoin(ctx context.Context) error {
	c.mu.Lock()
	joined := c.member.joined
	c.mu.Unlock()
	if joined || len(c.subscription.topics) == 0 {
		return nil
	}
	existing, err := describeTopics(ctx, c.client, c.subscription.topics...)
	if len(existing) == 0 {
		return err
	}
	c.client.ForceMetadataRefresh()
	return c.await(ctx, func() bool { return c.member.joined })
}

// await waits, up to joinTimeout, for a state of the membership. It holds mu while it calls reached.
func (c *Consumer) await(ctx context.Context, reached func() bool) error {
	timeout := time.After(joinTimeout)
	for {
		c.mu.Lock()
		done, failure, changed := reached(), c.member.failure, c.changed
		c.mu.Unlock()
		if done || failure != nil {
			return failure
		}
		select {
		case <-changed:
		case <-timeout:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitStable waits for the end of a rebalance.
func (c *Consumer) awaitStable(ctx context.Context) error {
	return c.await(ctx, func() bool { return !c.member.rebalancing })
}

func (c *Consumer) onAssigned(_ context.Context, client *kgo.Client, assigned map[string][]int32) {
	var partitions []Partition
	for topic, indexes := range assigned {
		for _, index := range indexes {
			partitions = append(partitions, Partition{topic, index})
		}
	}
	_, generation := client.GroupMetadata()
	c.change(func() {
		// A partition that comes straight back has had no other reader, so its position still holds.
		if generation != c.member.revokedIn+1 {
			c.member.revoked = nil
		}
		c.positions = keep(c.member.revoked, partitions)
		c.member = membership{joined: true}
	})
}

func (c *Consumer) onRevoked(ctx context.Context, client *kgo.Client, _ map[string][]int32) {
	_, generation := client.GroupMetadata()
	var revoked map[Partition]*position
	c.change(func() {
		revoked, c.positions = c.positions, nil
		c.member.revoked, c.member.revokedIn, c.member.rebalancing = revoked, generation, true
		for _, at := range revoked {
			// The next owner would look for "latest" anew, and skip what has come since.
			at.used = at.used || at.fromLatest && !c.member.leaving
		}
	})
	select {
	case c.delivering <- struct{}{}:
		<-c.delivering
	case <-time.After(deliveryGrace):
	}
	if !c.config.AutoCommit {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, revokeCommitTimeout)
	defer cancel()
	if err := c.commitPositions(ctx, client, revoked); err != nil {
		c.config.Logger.Warn("could not commit before a rebalance, so some records will be read again", "group", c.config.Group, "reason", err)
	}
}

func (c *Consumer) onLost(context.Context, *kgo.Client, map[string][]int32) {
	c.change(func() { c.positions, c.member.revoked = nil, nil })
}

// groupErrors passes on the refusals that joining again will not mend.
type groupErrors struct{ *Consumer }

var _ kgo.HookGroupManageError = groupErrors{}

func (g groupErrors) OnGroupManageError(err error) {
	code, ok := errors.AsType[*kerr.Error](err)
	if ok && !code.Retriable && !outOfStep(err) {
		g.change(func() { g.member.failure = err })
	}
}

// outOfStep reports whether a request met a rebalance, after which it may succeed.
func outOfStep(err error) bool {
	return errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.UnknownMemberID)
}
