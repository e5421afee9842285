package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/owner"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

// authorize refuses what the connection may not do to a topic.
func (c *conn) authorize(topic string, right Right) error {
	switch {
	case !c.unrestricted() && !c.principal.Allow(topic, right):
		return fault.New(kerr.TopicAuthorizationFailed, "%q has no %s right on topic %q", c.principal.Name(), right, topic)
	case c.barredByProtection(topic, right):
		return fault.New(kerr.TopicAuthorizationFailed, "topic %q can be changed only by the server that holds it", topic)
	}
	return nil
}

// barredByProtection reports whether an outside client would change a protected topic.
func (c *conn) barredByProtection(topic string, right Right) bool {
	return !c.inProcess && right != Read && c.protected(topic)
}

func (c *conn) visible(topic string) bool {
	return c.unrestricted() || c.principal.Visible(topic)
}

// target is a topic that a request names, or why it cannot be used.
type target struct {
	*catalog.Topic
	err error
}

// topicFor finds a topic on which the connection has a right.
func (c *conn) topicFor(name string, right Right) target {
	if err := c.authorize(name, right); err != nil {
		return target{err: err}
	}
	return c.findTopic(name)
}

// visibleTopic finds a topic that the connection may see. A refusal is audited.
func (c *conn) visibleTopic(name string) target {
	if !c.visible(name) {
		c.auditHidden(name)
		return target{err: kerr.TopicAuthorizationFailed}
	}
	return c.findTopic(name)
}

// auditHidden records that the present request named a topic that it may not see.
func (c *conn) auditHidden(topic string) {
	if audited, ok := c.principal.(AuditedPrincipal); ok {
		audited.Denied(c.requestKey.Name(), topic)
	} else {
		c.principal.Allow(topic, Read)
	}
}

func (c *conn) findTopic(name string) target {
	if t := c.topics.Get(name); t != nil {
		return target{Topic: t}
	}
	return target{err: catalog.Unknown(name)}
}

// partition returns a partition's log, if the client has the right leader epoch or none.
func (t target) partition(index, leaderEpoch int32) (*partition.Log, error) {
	log := t.Log(index)
	switch {
	case t.err != nil:
		return nil, t.err
	case log == nil:
		return nil, kerr.UnknownTopicOrPartition
	case leaderEpoch > 0:
		return nil, kerr.UnknownLeaderEpoch
	}
	return log, nil
}

// identify returns a partition's lasting name.
func (t target) identify(index int32) (catalog.Partition, error) {
	if _, err := t.partition(index, 0); err != nil {
		return catalog.Partition{}, err
	}
	return catalog.Partition{Topic: t.ID, Index: index}, nil
}

// caller is the connection as groups and transactional IDs see it.
func (c *conn) caller() owner.Caller {
	switch {
	case c.inProcess:
		return owner.Caller{Owner: owner.Server}
	case c.config.Access == nil || !c.settings.EnforceOwners:
		return owner.Caller{Owner: owner.Nobody}
	}
	return owner.Caller{Owner: owner.Principal(c.principal.Name()), Administers: func(partitions []catalog.Partition) bool {
		return c.everyTopic(partitions, func(topic string) bool { return c.principal.Allow(topic, Admin) })
	}}
}

// everyTopic reports whether the partitions' topics pass. If none of them exists,
// all the broker's topics must, and there must be one.
func (c *conn) everyTopic(partitions []catalog.Partition, passes func(topic string) bool) bool {
	var topics []*catalog.Topic
	for _, p := range partitions {
		if t := c.topics.ByID(p.Topic); t != nil {
			topics = append(topics, t)
		}
	}
	topics = distinct(topics, itself)
	if len(topics) == 0 {
		topics = c.topics.All()
	}
	return len(topics) > 0 && !slices.ContainsFunc(topics, func(t *catalog.Topic) bool { return !passes(t.Name) })
}
