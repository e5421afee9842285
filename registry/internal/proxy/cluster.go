package proxy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/proxy/consumer"
)

// This file asks Kafka about the cluster, for both versions of the API.

type (
	topicInfo     = kmsg.MetadataResponseTopic
	partitionInfo = kmsg.MetadataResponseTopicPartition
)

// metadata sends a Metadata request, past the client's cache, and sorts the answer.
func (p *Proxy) metadata(ctx context.Context, request *kmsg.MetadataRequest) (*kmsg.MetadataResponse, error) {
	response, err := request.RequestWith(ctx, p.kafka)
	if err != nil {
		return nil, kafkaError(err)
	}
	slices.SortFunc(response.Brokers, func(a, b kmsg.MetadataResponseBroker) int { return cmp.Compare(a.NodeID, b.NodeID) })
	slices.SortFunc(response.Topics, func(a, b topicInfo) int { return cmp.Compare(*a.Topic, *b.Topic) })
	for _, topic := range response.Topics {
		slices.SortFunc(topic.Partitions, func(a, b partitionInfo) int { return cmp.Compare(a.Partition, b.Partition) })
	}
	return response, nil
}

// cluster describes the brokers, and no topic.
func (p *Proxy) cluster(ctx context.Context) (*kmsg.MetadataResponse, error) {
	return p.metadata(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
}

// clusterID asks only once, as a cluster keeps its ID.
func (p *Proxy) clusterID(ctx context.Context) (string, error) {
	if known := p.knownClusterID.Load(); known != nil {
		return *known, nil
	}
	cluster, err := p.cluster(ctx)
	if err != nil {
		return "", err
	}
	id := cmp.Or(cluster.ClusterID, new("unknown"))
	p.knownClusterID.Store(id)
	return *id, nil
}

// describeTopic fails with codeNoTopic for a topic that does not exist. The
// request may carry options, and must name no topic.
func (p *Proxy) describeTopic(ctx context.Context, name string, request kmsg.MetadataRequest) (topicInfo, error) {
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	response, err := p.metadata(ctx, &request)
	if err != nil {
		return topicInfo{}, err
	}
	if len(response.Topics) != 1 {
		return topicInfo{}, refuse(codeKafkaFailed, "Kafka did not describe the topic %q.", name)
	}
	err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException) {
		return topicInfo{}, refuse(codeNoTopic, "There is no topic %q.", name)
	}
	return response.Topics[0], kafkaError(err)
}

// topicRequest has the options that the query asks for.
func (c *call) topicRequest() kmsg.MetadataRequest {
	return kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: c.Flag("includeAuthorizedOperations") || c.Flag("include_authorized_operations")}
}

// topic describes the path's topic, which the caller must be allowed to read.
func (c *call) topic() (topicInfo, error) {
	if err := c.requireTopic(registry.Read, c.Var("topic")); err != nil {
		return topicInfo{}, err
	}
	return c.describeTopic(c.ctx(), c.Var("topic"), c.topicRequest())
}

// readableTopics describes the topics that the caller may read, without Kafka's own.
func (c *call) readableTopics() ([]topicInfo, error) {
	response, err := c.metadata(c.ctx(), new(c.topicRequest()))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(response.Topics, func(t topicInfo) bool { return t.IsInternal || !c.mayRead(*t.Topic) }), nil
}

// partition describes the path's partition. missing is the error code for one that does not exist.
func (c *call) partition(missing int) (partitionInfo, error) {
	topic, err := c.topic()
	if err != nil {
		return partitionInfo{}, err
	}
	index, err := strconv.Atoi(c.Var("partition"))
	if err != nil || index < 0 || index >= len(topic.Partitions) {
		return partitionInfo{}, noPartition(missing, *topic.Topic, c.Var("partition"), len(topic.Partitions))
	}
	return topic.Partitions[index], nil
}

func noPartition(code int, topic string, partition any, count int) error {
	return refuse(code, "The topic %q has no partition %v; its partitions are 0 to %d.", topic, partition, count-1)
}

// offsetRange returns the first offset of the path's partition, and the one after its last.
func (c *call) offsetRange(index int32) (start, end int64, err error) {
	p := consumer.Partition{Topic: c.Var("topic"), Index: index}
	starts, err := consumer.Locate(c.ctx(), c.admin(), map[consumer.Partition]consumer.Target{p: consumer.Beginning})
	if err != nil {
		return 0, 0, kafkaError(err)
	}
	ends, err := consumer.Locate(c.ctx(), c.admin(), map[consumer.Partition]consumer.Target{p: consumer.End})
	return starts[p], ends[p], kafkaError(err)
}

func (p *Proxy) admin() *kadm.Client { return kadm.NewClient(p.kafka) }

// describeConfigs returns the settings of each named resource, sorted by name.
func (c *call) describeConfigs(kind kmsg.ConfigResourceType, names ...string) ([]kmsg.DescribeConfigsResponseResource, error) {
	if len(names) == 0 {
		return nil, nil
	}
	request := &kmsg.DescribeConfigsRequest{IncludeSynonyms: true}
	for _, name := range names {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name})
	}
	response, err := request.RequestWith(c.ctx(), c.kafka)
	if err != nil {
		return nil, kafkaError(err)
	}
	for _, resource := range response.Resources {
		if err := adminError(kerr.ErrorForCode(resource.ErrorCode), orEmpty(resource.ErrorMessage)); err != nil {
			return nil, err
		}
		slices.SortFunc(resource.Configs, func(a, b kmsg.DescribeConfigsResponseResourceConfig) int { return cmp.Compare(a.Name, b.Name) })
	}
	return response.Resources, nil
}

func orEmpty(text *string) string { return *cmp.Or(text, new("")) }
