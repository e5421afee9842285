package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// A change to a topic is answered once the cluster's metadata shows it, or after settleTimeout.
const (
	settleTimeout = 5 * time.Second
	settlePause   = 20 * time.Millisecond
)

var (
	clusters   = collection{"KafkaCluster", clusterEntities}
	brokers    = collection{"KafkaBroker", brokerEntities}
	topics     = collection{"KafkaTopic", topicEntities}
	partitions = collection{"KafkaPartition", partitionEntities}
	replicas   = collection{"KafkaReplica", replicaEntities}
)

func clusterEntities(c *call) ([]object, error) {
	cluster, err := c.cluster(c.ctx())
	if err != nil {
		return nil, err
	}
	id, err := c.clusterID(c.ctx())
	r := c.clusterResource(id)
	return []object{r.entity("KafkaCluster", object{
		"controller": r.broker(cluster.ControllerID).link(), "acls": r.below("acls"), "brokers": r.below("brokers"),
		"broker_configs": r.below("broker-configs"), "consumer_groups": r.below("consumer-groups"), "topics": r.below("topics"),
		"partition_reassignments": r.below("topics/-/partitions/-/reassignment"),
	})}, err
}

func brokerEntities(c *call) ([]object, error) {
	cluster, err := c.cluster(c.ctx())
	if err != nil {
		return nil, err
	}
	return each(cluster.Brokers, func(b kmsg.MetadataResponseBroker) object {
		r := c.root().broker(b.NodeID)
		return r.entity("KafkaBroker", object{
			"host": b.Host, "port": b.Port, "rack": b.Rack, "configs": r.below("configs"), "partition_replicas": r.below("partition-replicas"),
		})
	}), nil
}

func topicEntities(c *call) ([]object, error) {
	readable, err := c.readableTopics()
	return each(readable, c.describedTopic), err
}

func getTopic(c *call) (any, error) {
	topic, err := c.topic()
	if err != nil {
		return nil, err
	}
	return c.describedTopic(topic), nil
}

func (c *call) describedTopic(t topicInfo) object {
	replication := 0
	if len(t.Partitions) > 0 {
		replication = len(t.Partitions[0].Replicas)
	}
	entity := c.topicEntity(*t.Topic, len(t.Partitions), replication)
	entity["is_internal"], entity["authorized_operations"] = t.IsInternal, c.operations(t)
	return entity
}

func (c *call) topicEntity(name string, partitions, replication int) object {
	r := c.root().topic(name)
	return r.entity("KafkaTopic", object{
		"is_internal": false, "replication_factor": replication, "partitions_count": partitions, "authorized_operations": []string{},
		"partitions": r.below("partitions"), "configs": r.below("configs"), "partition_reassignments": r.below("partitions/-/reassignment"),
	})
}

// operationRights says which right each of Kafka's operations needs. The others need Admin.
var operationRights = map[kmsg.ACLOperation]registry.Right{
	kmsg.ACLOperationRead: registry.Read, kmsg.ACLOperationDescribe: registry.Read, kmsg.ACLOperationDescribeConfigs: registry.Read,
	kmsg.ACLOperationWrite: registry.Write,
}

// operations lists what Kafka allows the proxy and the proxy allows the caller.
func (c *call) operations(t topicInfo) []string {
	names := []string{}
	for operation := kmsg.ACLOperationRead; operation <= kmsg.ACLOperationAlterConfigs; operation++ {
		allowedByKafka := t.AuthorizedOperations&(1<<operation) != 0
		if allowedByKafka && c.requireTopic(cmp.Or(operationRights[operation], registry.Admin), *t.Topic) == nil {
			names = append(names, operation.String())
		}
	}
	return names
}

var legalTopicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func createTopic(c *call) (any, error) {
	request, err := readNewTopic(c.Body)
	if err != nil {
		return nil, err
	}
	wanted := request.Topics[0]
	if !legalTopicName.MatchString(wanted.Topic) || wanted.Topic == "." || wanted.Topic == ".." {
		return nil, refuse(codeBadPayload, "The topic_name %.300q must be 1 to 249 letters, digits, '.', '_' or '-'.", wanted.Topic)
	}
	if err := c.requireTopic(registry.Admin, wanted.Topic); err != nil {
		return nil, err
	}
	response, err := request.RequestWith(c.ctx(), c.kafka)
	if err != nil {
		return nil, kafkaError(err)
	}
	var entity object
	for _, created := range response.Topics {
		if err := adminError(kerr.ErrorForCode(created.ErrorCode), orEmpty(created.ErrorMessage)); err != nil {
			return nil, err
		}
		entity = c.topicEntity(created.Topic, int(created.NumPartitions), int(created.ReplicationFactor))
	}
	if request.ValidateOnly {
		return entity, nil
	}
	c.topicChanged(wanted.Topic, func(t topicInfo) bool { return t.Topic != nil })
	return httpd.Response{Status: http.StatusCreated, Answer: entity}, nil
}

func readNewTopic(data []byte) (*kmsg.CreateTopicsRequest, error) {
	request, topic := kmsg.NewPtrCreateTopicsRequest(), kmsg.NewCreateTopicsRequestTopic()
	// -1 leaves a number to the broker.
	topic.NumPartitions = -1
	replication := int32(-1)
	err := readBody(data, func(b *body) []field {
		readConfig := func() error {
			var name string
			var value raw
			err := b.object(field{"name", &name}, field{"value", &value})
			topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value.text()})
			return err
		}
		readAssignment := func(name []byte) error {
			index, err := strconv.ParseInt(string(name), 10, 32)
			if err != nil {
				return errors.New("its keys must be the numbers of partitions")
			}
			assignment := kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(index)}
			err = b.list(func() error {
				var broker int32
				err := b.value(&broker)
				assignment.Replicas = append(assignment.Replicas, broker)
				return err
			})()
			topic.ReplicaAssignment = append(topic.ReplicaAssignment, assignment)
			return err
		}
		return []field{
			{"topic_name", &topic.Topic}, {"partitions_count", &topic.NumPartitions}, {"replication_factor", &replication}, {"validate_only", &request.ValidateOnly},
			{"configs", b.list(readConfig)}, {"replicas_assignments", func() error { return b.members(readAssignment) }},
		}
	})
	if err == nil && int32(int16(replication)) != replication {
		err = refuse(codeBadPayload, "The replication_factor %d is out of range.", replication)
	}
	topic.ReplicationFactor = int16(replication)
	request.Topics = append(request.Topics, topic)
	return request, err
}

func growTopic(c *call) (any, error) {
	name := c.Var("topic")
	if err := c.requireTopic(registry.Admin, name); err != nil {
		return nil, err
	}
	var count int32
	if err := readBody(c.Body, func(*body) []field { return []field{{"partitions_count", &count}} }); err != nil {
		return nil, err
	}
	responses, err := c.admin().UpdatePartitions(c.ctx(), int(count), name)
	if err := cmp.Or(kafkaError(err), adminError(responses[name].Err, responses[name].ErrMessage)); err != nil {
		return nil, err
	}
	c.topicChanged(name, func(t topicInfo) bool { return len(t.Partitions) >= int(count) })
	return getTopic(c)
}

func deleteTopic(c *call) (any, error) {
	name := c.Var("topic")
	if err := c.requireTopic(registry.Admin, name); err != nil {
		return nil, err
	}
	response, err := c.admin().DeleteTopic(c.ctx(), name)
	if err != nil {
		return nil, adminError(err, response.ErrMessage)
	}
	c.topicChanged(name, func(t topicInfo) bool { return t.Topic == nil })
	return nil, nil
}

// topicChanged audits a change and waits until the metadata shows it, so that
// the caller's next request sees it too. A missing topic is a zero topicInfo.
func (c *call) topicChanged(name string, shows func(topicInfo) bool) {
	c.Changed()
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline); time.Sleep(settlePause) {
		topic, _ := c.describeTopic(c.ctx(), name, kmsg.MetadataRequest{})
		if shows(topic) || c.ctx().Err() != nil {
			break
		}
	}
	c.producer.forget(name)
}

func partitionEntities(c *call) ([]object, error) {
	topic, err := c.topic()
	return each(topic.Partitions, func(p partitionInfo) object {
		r := c.root().topic(*topic.Topic).partition(p.Partition)
		var leader object
		if p.Leader >= 0 {
			leader = r.replica(p.Leader).link()
		}
		return r.entity("KafkaPartition", object{"leader": leader, "replicas": r.below("replicas"), "reassignment": r.below("reassignment")})
	}), err
}

func replicaEntities(c *call) ([]object, error) {
	p, err := c.partition(http.StatusNotFound)
	return each(p.Replicas, func(broker int32) object {
		return c.root().topic(c.Var("topic")).partition(p.Partition).replica(broker).entity("KafkaReplica", object{
			"is_leader": broker == p.Leader, "is_in_sync": slices.Contains(p.ISR, broker), "broker": c.root().broker(broker).link(),
		})
	}), err
}

func getPartitionOffsets(c *call) (any, error) {
	p, err := c.partition(http.StatusNotFound)
	if err != nil {
		return nil, err
	}
	start, end, err := c.offsetRange(p.Partition)
	r := c.root().topic(c.Var("topic")).partition(p.Partition).single("offset")
	return r.entity("KafkaPartitionWithOffsets", object{"earliest_offset": start, "latest_offset": end}), err
}
