package console

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/client/kafkaconf"
)

const (
	// brokerPatience bounds the first contact with a cluster, and the last.
	brokerPatience = 15 * time.Second
	// metadataPause is the least time between two questions about a topic.
	metadataPause = 100 * time.Millisecond
)

// connectionOptions reads the Kafka properties that are still unread, and warns
// of all properties that have no effect. Call it when all others have been read.
func (c Config) connectionOptions(p, kafka *properties.Set) ([]kgo.Opt, error) {
	if err := errors.Join(p.Err(), kafka.Err()); err != nil {
		return nil, err
	}
	options, unused, err := kafkaconf.Options(kafka.Unread())
	unused = append(unused, p.UnreadNames()...)
	if len(unused) > 0 && err == nil {
		slices.Sort(unused)
		c.Warn("these properties have no effect: %s", strings.Join(unused, ", "))
	}
	return append([]kgo.Opt{kgo.ClientID("kanon-console"), kgo.MetadataMinAge(metadataPause)}, options...), err
}

// connect returns a client that a broker has answered.
func (c Config) connect(ctx context.Context, options []kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, brokerPatience, fmt.Errorf("no answer within %v", brokerPatience))
	defer cancel()
	if err = client.Ping(ctx); err == nil {
		return client, nil
	}
	client.Close()
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		return nil, fmt.Errorf("the Kafka broker at %s refused the SASL credentials: %w", c.Kafka["bootstrap.servers"], err)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	} else if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New(lookup.Err)
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return nil, fmt.Errorf("cannot reach a Kafka broker at %s: %w", c.Kafka["bootstrap.servers"], err)
}

// countPartitions asks about a topic, which create makes the cluster create if
// it is willing to.
func countPartitions(ctx context.Context, client *kgo.Client, topic string, create bool) (int, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = create
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 {
		return 0, fmt.Errorf("the broker described %d topics in place of one", len(response.Topics))
	}
	return len(response.Topics[0].Partitions), kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// ensureTopic waits until the topic exists.
func ensureTopic(ctx context.Context, client *kgo.Client, topic string, patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(metadataPause) {
		_, err := countPartitions(ctx, client, topic, true)
		switch {
		case err == nil:
			return nil
		case kerr.IsRetriable(err) && time.Now().Before(deadline):
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			return fmt.Errorf("topic %q does not exist, and the cluster did not create it", topic)
		default:
			return topicError(topic, "write to it, or to create it if it is new", err)
		}
	}
}

// topicError names the topic, and for a refusal the right that is missing.
func topicError(topic, right string, err error) error {
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return fmt.Errorf("topic %q: this user has no right to %s (%s)", topic, right, kerr.TopicAuthorizationFailed.Message)
	}
	return fmt.Errorf("topic %q: %w", topic, err)
}
