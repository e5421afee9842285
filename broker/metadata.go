package broker

import (
	"errors"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

// nodeID is this broker's ID: the leader, replica, coordinator and controller of all.
const nodeID = 1

var onlyNode = []int32{nodeID}

type address struct {
	host string
	port int32
}

func parseAddress(hostPort string) (address, error) {
	host, digits, err := net.SplitHostPort(hostPort)
	if err != nil {
		return address{}, err
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err == nil && (host == "" || port == 0) {
		err = errors.New("the host or the port is missing")
	}
	return address{host, int32(port)}, err
}

// self returns the address that this client should use for the broker.
func (c *conn) self() address {
	if c.advertise.host != "" {
		return c.advertise
	}
	if local, err := parseAddress(c.socket.LocalAddr().String()); err == nil {
		return local
	}
	return address{"in-process.invalid", 1} // Dial takes any address.
}

func (c *conn) metadata(request *kmsg.MetadataRequest, response *kmsg.MetadataResponse) {
	self := c.self()
	response.Brokers = []kmsg.MetadataResponseBroker{{NodeID: nodeID, Host: self.host, Port: self.port}}
	response.ClusterID, response.ControllerID = &c.clusterID, nodeID
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = c.operationsOnCluster()
	}
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for _, t := range c.topics.All() {
			if c.visible(t.Name) {
				response.Topics = append(response.Topics, c.describeTopic(t, request))
			}
		}
		return
	}
	described := map[catalog.ID]bool{}
	for _, wanted := range request.Topics {
		found := c.topicByNameOrID(wanted.Topic, wanted.TopicID)
		if errors.Is(found.err, kerr.UnknownTopicOrPartition) && (request.Version < 4 || request.AllowAutoTopicCreation) {
			found = c.autoCreate(text(wanted.Topic))
		}
		if found.err != nil {
			failed := kmsg.NewMetadataResponseTopic()
			failed.Topic, failed.TopicID, failed.ErrorCode = wanted.Topic, wanted.TopicID, fault.Code(found.err)
			response.Topics = append(response.Topics, failed)
		} else if !described[found.ID] {
			described[found.ID] = true
			response.Topics = append(response.Topics, c.describeTopic(found.Topic, request))
		}
	}
}

func (c *conn) topicByNameOrID(name *string, id catalog.ID) target {
	if text(name) != "" || id == (catalog.ID{}) {
		if err := catalog.CheckName(text(name)); err != nil {
			return target{err: err}
		}
		return c.visibleTopic(*name)
	}
	t := c.topics.ByID(id)
	if t == nil {
		return target{err: kerr.UnknownTopicID}
	}
	if !c.visible(t.Name) {
		c.auditHidden(t.Name)
		return target{err: kerr.UnknownTopicID}
	}
	return target{Topic: t}
}

func (c *conn) autoCreate(name string) target {
	if !c.settings.AutoCreateTopics || c.protected(name) {
		return target{err: catalog.Unknown(name)}
	}
	if err := c.authorize(name, Admin); err != nil {
		return target{err: err}
	}
	t, err := c.topics.Create(name, c.settings.DefaultPartitions, nil, false)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return c.visibleTopic(name)
	}
	return target{t, err}
}

func (c *conn) describeTopic(t *catalog.Topic, request *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic, topic.TopicID = &t.Name, t.ID
	if request.IncludeTopicAuthorizedOperations {
		topic.AuthorizedOperations = c.operationsOnTopic(t.Name)
	}
	topic.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(t.Logs))
	for i := range topic.Partitions {
		topic.Partitions[i] = kmsg.MetadataResponseTopicPartition{Partition: int32(i), Leader: nodeID, Replicas: onlyNode, ISR: onlyNode}
	}
	return topic
}

func (c *conn) describeCluster(request *kmsg.DescribeClusterRequest, response *kmsg.DescribeClusterResponse) {
	if request.EndpointType != response.EndpointType {
		response.ErrorCode = kerr.MismatchedEndpointType.Code
		return
	}
	self := c.self()
	response.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: nodeID, Host: self.host, Port: self.port}}
	response.ClusterID, response.ControllerID = c.clusterID, nodeID
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = c.operationsOnCluster()
	}
}

func (c *conn) findCoordinator(request *kmsg.FindCoordinatorRequest, response *kmsg.FindCoordinatorResponse) {
	self := c.self()
	response.NodeID, response.Host, response.Port = nodeID, self.host, self.port
	for _, key := range distinct(request.CoordinatorKeys, itself) {
		response.Coordinators = append(response.Coordinators,
			kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: nodeID, Host: self.host, Port: self.port})
	}
}

func (c *conn) describeLogDirs(request *kmsg.DescribeLogDirsRequest, response *kmsg.DescribeLogDirsResponse) {
	wanted := map[string][]int32{}
	for _, topic := range request.Topics {
		wanted[topic.Topic] = slices.Sorted(slices.Values(topic.Partitions))
	}
	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir = topicsName
	for _, t := range c.topics.All() {
		topic := kmsg.DescribeLogDirsResponseDirTopic{Topic: t.Name}
		for i, log := range t.Logs {
			if _, listed := slices.BinarySearch(wanted[t.Name], int32(i)); listed || request.Topics == nil {
				topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: int32(i), Size: log.Size()})
			}
		}
		if topic.Partitions != nil && c.visible(t.Name) {
			dir.Topics = append(dir.Topics, topic)
		}
	}
	response.Dirs = append(response.Dirs, dir)
}
