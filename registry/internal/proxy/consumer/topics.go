package consumer

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicID tells a topic from an earlier one of its name, whose offsets mean nothing
// in it. It is zero if it is not known, as on brokers before Kafka 2.8.
type TopicID [16]byte

// Replaces reports whether both IDs are known, and differ.
func (id TopicID) Replaces(earlier TopicID) bool {
	return id != earlier && id != TopicID{} && earlier != TopicID{}
}

// ReplacedError says that a topic has been deleted and created again while it was being read.
type ReplacedError struct {
	topic string
	newID TopicID
}

func (e *ReplacedError) Error() string {
	return fmt.Sprintf("the topic %q has been deleted and created again", e.topic)
}

// topicState is a topic at one moment.
type topicState struct {
	id         TopicID
	partitions int32
}

// describeTopics asks past the client's cache. It returns those of the topics that
// exist, or without any, all that are not Kafka's own.
func describeTopics(ctx context.Context, client *kgo.Client, names ...string) (map[string]topicState, error) {
	request := new(kmsg.MetadataRequest)
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	topics := map[string]topicState{}
	for _, topic := range response.Topics {
		err := kerr.ErrorForCode(topic.ErrorCode)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			return nil, fmt.Errorf("the topic %q: %w", *topic.Topic, err)
		}
		if !errors.Is(err, kerr.UnknownTopicOrPartition) && (len(names) > 0 || !topic.IsInternal) {
			topics[*topic.Topic] = topicState{topic.TopicID, int32(len(topic.Partitions))}
		}
	}
	return topics, nil
}
