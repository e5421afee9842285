package proxy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/proxy/consumer"
)

var (
	consumerGroups = collection{"KafkaConsumerGroup", groupEntities}
	consumers      = collection{"KafkaConsumer", consumerEntities}
	assignments    = collection{"KafkaConsumerAssignment", assignmentEntities}
	lags           = collection{"KafkaConsumerLag", lagEntities}
)

func (r resource) group(name string) resource {
	return r.child("consumer-groups", "consumer-group", "consumer_group_id", name)
}

func (r resource) consumer(id string) resource {
	return r.child("consumers", "consumer", "consumer_id", id)
}

func (r resource) lag(p consumer.Partition) resource {
	return r.child("lags", "lag", "topic_name", p.Topic).partition(p.Index)
}

// group describes the path's group, which the caller must be allowed to see.
func (c *call) group() (group, error) {
	name := c.Var("group")
	groups, err := c.describeGroups(c.ctx(), name)
	switch {
	case err != nil:
		return group{}, err
	case len(groups) == 0:
		return group{}, notFound("There is no consumer group %q.", name)
	case !c.mayUse(groups[0], registry.Read):
		return group{}, refuse(registry.CodeForbidden, "This needs the read right on the consumer group %q, and on all its topics.", name)
	}
	return groups[0], nil
}

func groupEntities(c *call) ([]object, error) {
	listed, err := c.admin().ListGroups(c.ctx())
	if err != nil {
		return nil, kafkaError(err)
	}
	groups, err := c.describeGroups(c.ctx(), listed.Groups()...)
	groups = slices.DeleteFunc(groups, func(g group) bool { return !c.mayUse(g, registry.Read) })
	return each(groups, c.groupEntity), err
}

func getGroup(c *call) (any, error) {
	g, err := c.group()
	return c.groupEntity(g), err
}

var wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)

func (c *call) groupEntity(g group) object {
	r := c.root().group(g.name)
	return r.entity("KafkaConsumerGroup", object{
		"is_simple": g.simple, "partition_assignor": g.assignor, "type": g.protocol, "is_mixed_consumer_group": false,
		"state":       strings.ToUpper(wordBoundary.ReplaceAllString(g.state, "${1}_$2")),
		"coordinator": c.root().broker(g.coordinator).link(), "consumers": r.below("consumers"), "lag_summary": r.below("lag-summary"),
	})
}

func consumerEntities(c *call) ([]object, error) {
	g, err := c.group()
	return each(g.members, func(m member) object {
		r := c.root().group(g.name).consumer(m.id)
		return r.entity("KafkaConsumer", object{"instance_id": m.instanceID, "client_id": m.clientID, "assignments": r.below("assignments")})
	}), err
}

func assignmentEntities(c *call) ([]object, error) {
	g, err := c.group()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(g.members, func(m member) bool { return m.id == c.Var("consumer") })
	if i < 0 {
		return nil, notFound("The consumer group %q has no consumer %q.", g.name, c.Var("consumer"))
	}
	groupResource := c.root().group(g.name)
	return each(g.members[i].assigned, func(p consumer.Partition) object {
		r := groupResource.consumer(g.members[i].id).child("assignments", "assignment", "topic_name", p.Topic).partition(p.Index)
		return r.entity("KafkaConsumerAssignment", object{
			"partition": c.root().topic(p.Topic).partition(p.Index).link(), "lag": groupResource.lag(p).link(),
		})
	}), nil
}

// lag is how far a group's commit is behind the last stable offset of a partition.
type lag struct {
	consumer.Partition
	current, end int64
	// owner is zero if no member has the partition.
	owner member
}

func (l lag) size() int64 { return max(0, l.end-l.current) }

// lags returns those of the path's group, largest first. There is at least one.
func (c *call) lags() ([]lag, error) {
	g, err := c.group()
	if err != nil {
		return nil, err
	}
	owners := map[consumer.Partition]member{}
	for _, m := range g.members {
		for _, p := range m.assigned {
			owners[p] = m
		}
	}
	targets := map[consumer.Partition]consumer.Target{}
	for p := range g.commits {
		targets[p] = consumer.StableEnd
	}
	if len(targets) == 0 {
		return nil, notFound("The consumer group %q has committed no offsets.", g.name)
	}
	ends, err := consumer.Locate(c.ctx(), c.admin(), targets)
	var all []lag
	for p, end := range ends {
		all = append(all, lag{p, g.commits[p].At, end, owners[p]})
	}
	slices.SortFunc(all, func(a, b lag) int { return cmp.Or(cmp.Compare(b.size(), a.size()), a.Compare(b.Partition)) })
	return all, kafkaError(err)
}

func lagEntities(c *call) ([]object, error) {
	all, err := c.lags()
	return each(all, func(l lag) object {
		return c.root().group(c.Var("group")).lag(l.Partition).entity("KafkaConsumerLag", object{
			"current_offset": l.current, "log_end_offset": l.end, "lag": l.size(),
			"consumer_id": l.owner.id, "instance_id": l.owner.instanceID, "client_id": l.owner.clientID,
		})
	}), err
}

func getLagSummary(c *call) (any, error) {
	all, err := c.lags()
	if err != nil {
		return nil, err
	}
	var total int64
	for _, l := range all {
		total += l.size()
	}
	worst, r := all[0], c.root().group(c.Var("group"))
	return r.single("lag-summary").entity("KafkaConsumerGroupLagSummary", object{
		"max_lag": worst.size(), "total_lag": total, "max_lag_topic_name": worst.Topic, "max_lag_partition_id": worst.Index,
		"max_lag_consumer_id": worst.owner.id, "max_lag_instance_id": worst.owner.instanceID, "max_lag_client_id": worst.owner.clientID,
		"max_lag_consumer": r.consumer(worst.owner.id).link(), "max_lag_partition": c.root().topic(worst.Topic).partition(worst.Index).link(),
	}), nil
}
