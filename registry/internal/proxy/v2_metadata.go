package proxy

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func listBrokerIDs(c *call) (any, error) {
	cluster, err := c.cluster(c.ctx())
	if err != nil {
		return nil, err
	}
	return object{"brokers": each(cluster.Brokers, func(b kmsg.MetadataResponseBroker) int32 { return b.NodeID })}, nil
}

func listTopicNames(c *call) (any, error) {
	topics, err := c.readableTopics()
	return each(topics, topicName), err
}

func topicName(t topicInfo) string { return *t.Topic }

func getTopicV2(c *call) (any, error) {
	topic, err := c.topic()
	if err != nil {
		return nil, err
	}
	resources, err := c.describeConfigs(kmsg.ConfigResourceTypeTopic, *topic.Topic)
	configs := map[string]*string{}
	for _, resource := range resources {
		for _, config := range resource.Configs {
			configs[config.Name] = config.Value
		}
	}
	return object{"name": topic.Topic, "configs": configs, "partitions": each(topic.Partitions, partitionV2)}, err
}

func listPartitionsV2(c *call) (any, error) {
	topic, err := c.topic()
	return each(topic.Partitions, partitionV2), err
}

func getPartitionV2(c *call) (any, error) {
	partition, err := c.partition(codeNoPartition)
	return partitionV2(partition), err
}

func partitionV2(p partitionInfo) object {
	return object{"partition": p.Partition, "leader": p.Leader, "replicas": each(p.Replicas, func(broker int32) object {
		return object{"broker": broker, "leader": broker == p.Leader, "in_sync": slices.Contains(p.ISR, broker)}
	})}
}

func getOffsetsV2(c *call) (any, error) {
	partition, err := c.partition(codeNoPartition)
	if err != nil {
		return nil, err
	}
	start, end, err := c.offsetRange(partition.Partition)
	return object{"beginning_offset": start, "end_offset": end}, err
}
