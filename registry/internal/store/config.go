package store

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry"
)

// Machine is the state that the topic's records build. Its methods are never
// called at the same time.
type Machine interface {
	// Apply takes committed records in order, tens of thousands at once during
	// replay. The store does not use them again.
	Apply(records []registry.Record)
	// Repairs returns what a leader must commit before it takes writes. It is
	// given the aborted records that no committed record of the same key has
	// followed: Confluent's registry reads those as if they were committed. The
	// result may be split over several appends, in order.
	Repairs(aborted []registry.Record) []registry.Record
}

// Config says where the topic is. A zero value means the default.
type Config struct {
	// Client holds the seed brokers and whatever else connecting takes.
	Client []kgo.Opt
	Topic  string
	Logger *slog.Logger

	// ReplicationFactor is used if the topic has to be created. The default is
	// 3. On a smaller cluster it is lowered to the number of brokers.
	ReplicationFactor int
	// TopicSettings are used if the topic has to be created, and without an
	// Election also on a topic that exists.
	TopicSettings map[string]string
	// tuning holds further settings that only save time. A cluster may refuse them.
	tuning map[string]string

	// WriteTimeout bounds one append or catch-up. Kafka counts as away once it
	// has not answered for this long.
	WriteTimeout time.Duration
	// InitTimeout is how long Open may go without progress.
	InitTimeout time.Duration

	// BeforeReplay, if set, is called once the topic has been found. It may use
	// Side and Extent. An error ends Open.
	BeforeReplay func(context.Context, *Store) error
	// WriteFailure says why the bundled broker cannot write to a topic now, as on
	// a full disk, or returns nil.
	WriteFailure func(topic string) error

	// Election is nil for the bundled broker, whose directory lock is the fence.
	Election *Election
}

// Election makes the node one of several on a Kafka cluster.
type Election struct {
	// Group is the Kafka group, and URL where other nodes reach this one.
	Group, URL string
	// Eligible lets the node lead. Unfenced has it write without transactions,
	// so that a deposed leader's late record can overwrite a good one.
	Eligible, Unfenced bool

	SessionTimeout, HeartbeatInterval time.Duration
}

// The defaults. The names and the group's timing are Confluent's.
const (
	DefaultTopic          = "_schemas"
	DefaultGroup          = "schema-registry"
	DefaultSessionTimeout = 10 * time.Second
	DefaultWriteTimeout   = 5 * time.Second
	DefaultInitTimeout    = time.Minute

	// bundledWriteTimeout only has to notice a disk that hangs.
	bundledWriteTimeout = time.Minute
)

func (c Config) withDefaults() Config {
	c.Topic = cmp.Or(c.Topic, DefaultTopic)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.InitTimeout = cmp.Or(c.InitTimeout, DefaultInitTimeout)
	if c.WriteFailure == nil {
		c.WriteFailure = func(string) error { return nil }
	}
	if c.bundled() {
		c.WriteTimeout = cmp.Or(c.WriteTimeout, bundledWriteTimeout)
		return c
	}
	c.WriteTimeout = cmp.Or(c.WriteTimeout, DefaultWriteTimeout)
	election := *c.Election
	election.Group = cmp.Or(election.Group, DefaultGroup)
	election.SessionTimeout = cmp.Or(election.SessionTimeout, DefaultSessionTimeout)
	election.HeartbeatInterval = cmp.Or(election.HeartbeatInterval, election.SessionTimeout*3/10)
	c.Election = &election
	return c
}

// forOwnTopic returns the config of a further topic, which is replicated like the
// schemas topic and shares none of its other settings.
func (c Config) forOwnTopic(name string) Config {
	own := c
	own.Topic, own.TopicSettings = name, map[string]string{}
	if inSync, given := c.TopicSettings["min.insync.replicas"]; given {
		own.TopicSettings["min.insync.replicas"] = inSync
	}
	return own
}

func (c Config) bundled() bool { return c.Election == nil }

// transactionalID is shared by all nodes on one topic, or "" without fencing.
func (c Config) transactionalID() string {
	if c.bundled() || c.Election.Unfenced {
		return ""
	}
	return "kanon-" + c.Topic
}
