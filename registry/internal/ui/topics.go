package ui

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/internal/client/topicscan"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
)

const (
	kafkaTimeout     = 10 * time.Second
	maxNewPartitions = 1000
)

var errTopicsHidden = refusal(http.StatusForbidden,
	"This registry listens beyond loopback without access control, so it neither shows nor sends its cluster's records. Grant topics with --access-file.")

func (v *visit) requireTopic(right registry.Right, topic string) error {
	if v.HideTopics {
		return errTopicsHidden
	}
	return v.RequireTopic(right, topic)
}

// requireChanging is requireTopic for a change, which the registry's own topics never take.
func (v *visit) requireChanging(right registry.Right, topic string) error {
	if v.isOwnTopic(topic) {
		return refusal(http.StatusUnprocessableEntity, "Only the registry writes to %s.", topic)
	}
	return v.requireTopic(right, topic)
}

func (v *visit) listsTopic(topic string) bool {
	return !v.isOwnTopic(topic) && v.requireTopic(registry.Read, topic) == nil
}

func kafkaFailure(err error) error {
	if errors.Is(err, topicscan.ErrNoTopic) {
		return refusal(http.StatusNotFound, "There is no such topic. It can be created under Topics.")
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return refusal(http.StatusGatewayTimeout, "A page reads from Kafka for %v, and that was not enough. Kafka is slow or away, or the records are very large.", kafkaTimeout)
	}
	return refusal(http.StatusBadGateway, "Kafka gave no answer: %v.", err)
}

func (v *visit) openTopic(ctx context.Context, name string) (*topicscan.Topic, error) {
	if err := v.requireTopic(registry.Read, name); err != nil {
		return nil, err
	}
	if !topicName.MatchString(name) {
		return nil, kafkaFailure(topicscan.ErrNoTopic)
	}
	client, err := v.Kafka()
	if err != nil {
		return nil, kafkaFailure(err)
	}
	topic, err := topicscan.Open(ctx, client, name, topicscan.OnlyCommitted)
	if err != nil {
		return nil, kafkaFailure(err)
	}
	return topic, nil
}

type topicRow struct {
	Name       string
	Partitions int
	// Latest is that of the topic's value subject, if there is one.
	Latest *registry.Version
}

func topicsPage(v *visit) (page, error) {
	if v.HideTopics {
		return page{}, errTopicsHidden
	}
	ctx, cancel := context.WithTimeout(v.Context(), kafkaTimeout)
	defer cancel()
	client, err := v.Kafka()
	if err != nil {
		return page{}, kafkaFailure(err)
	}
	topics, err := kadm.NewClient(client).ListTopics(topicscan.Uncached(ctx))
	if err != nil {
		return page{}, kafkaFailure(err)
	}
	var rows []topicRow
	for _, topic := range topics.Sorted() {
		if v.listsTopic(topic.Topic) {
			rows = append(rows, topicRow{topic.Topic, len(topic.Partitions), v.latest(topic.Topic + "-value")})
		}
	}
	return page{template: "topics", Title: "Topics", Section: "topics", Data: rows}, nil
}

// createTopic opens a topic that exists already, as it does after a double click.
func createTopic(v *visit) (page, error) {
	name, partitions := v.field("name"), v.number("partitions", 1)
	if err := v.requireChanging(registry.Admin, name); err != nil {
		return page{}, err
	}
	if !topicName.MatchString(name) || partitions < 1 || partitions > maxNewPartitions {
		return page{}, refusal(http.StatusBadRequest, "A topic needs a name of letters, digits and . _ -, and from 1 to %d partitions.", maxNewPartitions)
	}
	client, err := v.Kafka()
	if err != nil {
		return page{}, kafkaFailure(err)
	}
	ctx, cancel := context.WithTimeout(v.Context(), kafkaTimeout)
	defer cancel()
	const clusterDefault = -1
	_, err = kadm.NewClient(client).CreateTopic(ctx, int32(partitions), clusterDefault, nil, name)
	if err == nil {
		v.Audit(auth.Changed, "change", "topic.created", "topic", name)
	} else if !errors.Is(err, kerr.TopicAlreadyExists) {
		return page{}, refusal(http.StatusBadGateway, "Kafka did not confirm the topic: %v.", err)
	}
	return page{redirect: link("topic", "name", name)}, nil
}
