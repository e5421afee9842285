package proxy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/proxy/consumer"
)

// group is a consumer group of either of Kafka's protocols.
type group struct {
	name, state, assignor string
	// protocol is "CLASSIC" or "CONSUMER". A simple group has commits, and never had a member.
	protocol    string
	simple      bool
	coordinator int32
	members     []member
	commits     map[consumer.Partition]kadm.Offset
}

type member struct {
	id, clientID string
	instanceID   *string
	assigned     []consumer.Partition
}

// describeGroups describes those of the consumer groups that exist, with their commits, in order of name.
func (p *Proxy) describeGroups(ctx context.Context, names ...string) ([]group, error) {
	if len(names) == 0 {
		return nil, nil
	}
	classic, err := p.admin().DescribeGroups(ctx, names...)
	if err != nil {
		return nil, kafkaError(err)
	}
	var groups []group
	var others []string
	for _, g := range classic.Sorted() {
		switch {
		case g.State == "Dead" || errors.Is(g.Err, kerr.GroupIDNotFound):
			others = append(others, g.Group)
		case g.Err != nil:
			return nil, kafkaError(g.Err)
		case g.ProtocolType == "consumer" || g.ProtocolType == "":
			groups = append(groups, classicGroup(g))
		}
	}
	if len(others) > 0 {
		// A broker that lacks the newer protocol fails the request, and has no such groups.
		modern, _ := p.admin().DescribeConsumerGroups(ctx, others...)
		for _, g := range modern.Sorted() {
			if g.Err == nil {
				groups = append(groups, modernGroup(g))
			}
		}
	}
	slices.SortFunc(groups, func(a, b group) int { return cmp.Compare(a.name, b.name) })
	return groups, p.addCommits(ctx, groups)
}

func classicGroup(g kadm.DescribedGroup) group {
	members := each(g.Members, func(m kadm.DescribedGroupMember) member {
		var assigned kadm.TopicsSet
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assignment.Topics {
				assigned.Add(topic.Topic, topic.Partitions...)
			}
		}
		return member{m.MemberID, m.ClientID, m.InstanceID, flatten(assigned)}
	})
	return group{
		name: g.Group, state: g.State, assignor: g.Protocol, protocol: "CLASSIC", simple: g.ProtocolType == "", coordinator: g.Coordinator.NodeID, members: members,
	}
}

func modernGroup(g kadm.DescribedConsumerGroup) group {
	members := each(g.Members, func(m kadm.ConsumerGroupMember) member {
		return member{m.MemberID, m.ClientID, m.InstanceID, flatten(m.Assignment)}
	})
	return group{name: g.Group, state: g.State, assignor: g.AssignorName, protocol: "CONSUMER", coordinator: g.Coordinator.NodeID, members: members}
}

func flatten(set kadm.TopicsSet) []consumer.Partition {
	var partitions []consumer.Partition
	set.Each(func(topic string, index int32) {
		partitions = append(partitions, consumer.Partition{Topic: topic, Index: index})
	})
	slices.SortFunc(partitions, consumer.Partition.Compare)
	return partitions
}

func (p *Proxy) addCommits(ctx context.Context, groups []group) error {
	fetched := p.admin().FetchManyOffsets(ctx, each(groups, func(g group) string { return g.name })...)
	for i, g := range groups {
		if err := fetched[g.name].Err; err != nil {
			return kafkaError(err)
		}
		groups[i].commits = map[consumer.Partition]kadm.Offset{}
		fetched[g.name].Fetched.Each(func(commit kadm.OffsetResponse) {
			if commit.Err == nil && commit.At >= 0 {
				groups[i].commits[consumer.Partition{Topic: commit.Topic, Index: commit.Partition}] = commit.Offset
			}
		})
	}
	return nil
}

// ownerMark is how the caller's instances sign what they leave in Kafka: it starts
// their client ID and the metadata of their commits. So every node can tell whose a
// group is, on any cluster and after any restart. It is "" without access control.
func (c *call) ownerMark() string {
	if c.Principal == nil {
		return ""
	}
	return "kanon-proxy " + markEscaper.Replace(c.Principal.Name) + ";"
}

// markEscaper keeps one user's mark from being the start of another's.
var markEscaper = strings.NewReplacer("%", "%25", ";", "%3B")

// owns reports whether all of a group's members and commits are the caller's.
func (c *call) owns(g group) bool {
	mark := c.ownerMark()
	for _, commit := range g.commits {
		if !strings.HasPrefix(commit.Metadata, mark) {
			return false
		}
	}
	return !slices.ContainsFunc(g.members, func(m member) bool { return !strings.HasPrefix(m.clientID, mark) })
}

// mayUse reports whether the caller owns a group, or has a right on every topic that it reads.
func (c *call) mayUse(g group, right registry.Right) bool {
	if c.RequireGroup(registry.Read, g.name) != nil {
		return false
	}
	if c.owns(g) {
		return true
	}
	read := slices.Collect(maps.Keys(g.commits))
	for _, m := range g.members {
		read = append(read, m.assigned...)
	}
	return len(read) > 0 && !slices.ContainsFunc(read, func(p consumer.Partition) bool { return c.RequireTopic(right, p.Topic) != nil })
}

// requireOwnGroup refuses to let the caller join, or commit for, a group that is
// someone else's. An admin of all its topics may.
func (c *call) requireOwnGroup() error {
	name := c.Var("group")
	if name == c.config.ElectionGroup {
		return refuse(registry.CodeForbidden, "The registry's nodes elect their leader in the group %q.", name)
	}
	if c.Principal == nil {
		return nil
	}
	if err := c.RequireGroup(registry.Read, name); err != nil {
		return err
	}
	groups, err := c.describeGroups(c.ctx(), name)
	if len(groups) > 0 && !c.mayUse(groups[0], registry.Admin) {
		return foreignGroup(name)
	}
	return err
}

func foreignGroup(name string) error {
	return refuse(registry.CodeForbidden, "The consumer group %q belongs to someone else; choose another name.", name)
}
