package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/group"
)

// operations is a set of Kafka's ACL operations as responses carry it, with one
// bit for each. Consoles and ksqlDB ask for it to learn what a client may do.
type operations = int32

const (
	describeOperations operations = 1<<kmsg.ACLOperationDescribe | 1<<kmsg.ACLOperationDescribeConfigs
	groupOperations    operations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe
)

var operationsOfRight = map[Right]operations{
	Read:  1 << kmsg.ACLOperationRead,
	Write: 1 << kmsg.ACLOperationWrite,
	Admin: 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationAlterConfigs,
}

// holds reports whether the connection's principal has a right. It is for
// describing rights, so it leaves no audit record where that can be avoided.
func (c *conn) holds(topic string, right Right) bool {
	if c.unrestricted() {
		return true
	}
	if audited, ok := c.principal.(AuditedPrincipal); ok {
		return audited.Holds(topic, right)
	}
	return c.principal.Allow(topic, right)
}

// operationsOnTopic returns what the connection may do with a topic that it can see.
func (c *conn) operationsOnTopic(topic string) operations {
	allowed := describeOperations
	for right, granted := range operationsOfRight {
		if c.holds(topic, right) && !c.barredByProtection(topic, right) {
			allowed |= granted
		}
	}
	return allowed
}

// operationsOnGroup returns what the connection may do with a group that it can see.
func (c *conn) operationsOnGroup(d group.Description) operations {
	caller := c.caller()
	caller.Administers = func(partitions []catalog.Partition) bool {
		return c.everyTopic(partitions, func(topic string) bool { return c.holds(topic, Admin) })
	}
	if caller.May(d.Owner, func() []catalog.Partition { return d.Partitions }) {
		return groupOperations
	}
	return 1 << kmsg.ACLOperationDescribe
}

// operationsOnCluster leaves out Alter, AlterConfigs and ClusterAction for
// everyone, because the broker serves no request that they cover.
func (c *conn) operationsOnCluster() operations {
	allowed := describeOperations | 1<<kmsg.ACLOperationIdempotentWrite
	if c.holds("*", Admin) {
		allowed |= 1 << kmsg.ACLOperationCreate
	}
	return allowed
}
