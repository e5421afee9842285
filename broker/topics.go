package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

// maxCreatedTopics bounds a reply, which lists every setting of each topic.
const maxCreatedTopics = 10_000

var errTooManyTopics = fault.New(kerr.PolicyViolation, "one request may create at most %d topics", maxCreatedTopics)

func (c *conn) createTopics(request *kmsg.CreateTopicsRequest, response *kmsg.CreateTopicsResponse) {
	mentions := map[string]int{}
	for _, topic := range request.Topics {
		mentions[topic.Topic]++
	}
	for i, topic := range distinct(request.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }) {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic, result.Configs = topic.Topic, []kmsg.CreateTopicsResponseTopicConfig{}
		err := errTooManyTopics
		if mentions[topic.Topic] > 1 {
			err = fault.New(kerr.InvalidRequest, "the request names the topic more than once")
		} else if i < maxCreatedTopics {
			err = c.createTopic(topic, request.ValidateOnly, &result)
		}
		result.ErrorCode, result.ErrorMessage = fault.Code(err), fault.Message(err)
		response.Topics = append(response.Topics, result)
	}
}

func (c *conn) createTopic(topic kmsg.CreateTopicsRequestTopic, dryRun bool, result *kmsg.CreateTopicsResponseTopic) error {
	if err := c.authorize(topic.Topic, Admin); err != nil {
		return err
	}
	partitions, err := c.partitionCount(topic)
	if err != nil {
		return err
	}
	own := map[string]string{}
	for _, config := range topic.Configs {
		if config.Value == nil {
			return fault.New(kerr.InvalidConfig, "the setting %q has no value", config.Name)
		}
		own[config.Name] = *config.Value
	}
	t, err := c.topics.Create(topic.Topic, partitions, own, dryRun)
	if err != nil {
		return err
	}
	if !dryRun {
		c.warnOfReplicas(topic)
	}
	result.TopicID, result.NumPartitions, result.ReplicationFactor = t.ID, int32(partitions), 1
	for _, value := range c.settings.DescribeTopic(t.Settings) {
		result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: value.Name, Value: &value.Text, Source: int8(value.Source)})
	}
	return nil
}

// warnOfReplicas logs that a new topic has fewer replicas than its creator asked
// for. The protocol has no place for a warning to the client.
func (c *conn) warnOfReplicas(topic kmsg.CreateTopicsRequestTopic) {
	asked := int(topic.ReplicationFactor)
	for _, assignment := range topic.ReplicaAssignment {
		asked = max(asked, len(assignment.Replicas))
	}
	if asked > 1 {
		c.env.Logger.Warn("a topic was created with 1 replica, fewer than its client asked for; a client that checks the number later will fail, "+
			"as ksqlDB does on its next start unless ksql.internal.topic.replicas is 1", "topic", topic.Topic, "replicas", asked, "client", c.clientID)
	}
}

// partitionCount accepts any replicas, since tools made for clusters ask for three.
func (c *conn) partitionCount(topic kmsg.CreateTopicsRequestTopic) (int, error) {
	assigned := len(topic.ReplicaAssignment)
	switch {
	case assigned > 0 && (topic.NumPartitions != -1 || topic.ReplicationFactor != -1):
		return 0, fault.New(kerr.InvalidRequest, "give either an assignment or the numbers of partitions and replicas")
	case assigned > 0:
		return assigned, nil
	case topic.ReplicationFactor < -1 || topic.ReplicationFactor == 0:
		return 0, fault.New(kerr.InvalidReplicationFactor, "the replication factor must be above 0, or -1 for the default")
	case topic.NumPartitions == -1:
		return c.settings.DefaultPartitions, nil
	}
	return int(topic.NumPartitions), nil
}

func (c *conn) deleteTopics(request *kmsg.DeleteTopicsRequest, response *kmsg.DeleteTopicsResponse) {
	for _, name := range distinct(request.TopicNames, itself) {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	for _, topic := range request.Topics {
		result := kmsg.DeleteTopicsResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		t := c.topicToDelete(topic.Topic, topic.TopicID)
		if t.err == nil {
			result.Topic, result.TopicID, t.err = &t.Name, t.ID, c.topics.Delete(t.ID)
		}
		result.ErrorCode, result.ErrorMessage = fault.Code(t.err), fault.Message(t.err)
		response.Topics = append(response.Topics, result)
	}
}

func (c *conn) topicToDelete(name *string, id catalog.ID) target {
	if !c.settings.DeleteTopics {
		return target{err: kerr.TopicDeletionDisabled}
	}
	if name != nil {
		return c.topicFor(*name, Admin)
	}
	t := c.topicByNameOrID(nil, id)
	if t.err == nil {
		t.err = c.authorize(t.Name, Admin)
	}
	return t
}

func (c *conn) createPartitions(request *kmsg.CreatePartitionsRequest, response *kmsg.CreatePartitionsResponse) {
	for _, topic := range request.Topics {
		err := c.authorize(topic.Topic, Admin)
		if err == nil {
			err = c.topics.Grow(topic.Topic, int(topic.Count), request.ValidateOnly)
		}
		response.Topics = append(response.Topics,
			kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic, ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err)})
	}
}

func (c *conn) deleteRecords(request *kmsg.DeleteRecordsRequest, response *kmsg.DeleteRecordsResponse) {
	for _, topic := range request.Topics {
		t, answer := c.topicFor(topic.Topic, Admin), kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		if t.err == nil && t.Settings.Compact && !t.Settings.Delete {
			t.err = kerr.PolicyViolation
		}
		for _, p := range topic.Partitions {
			start := int64(-1)
			log, err := t.partition(p.Partition, 0)
			if err == nil {
				start, err = log.Trim(p.Offset)
			}
			answer.Partitions = append(answer.Partitions,
				kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: start, ErrorCode: fault.Code(err)})
		}
		response.Topics = append(response.Topics, answer)
	}
}
