package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// largestBatch stays clear of the 100 MiB that a Kafka request may hold.
	largestBatch = 64 << 20
	// reachTimeout is how long a cluster that cannot be reached is tried at the start.
	reachTimeout = 3 * time.Second
)

// topic is a topic's only partition.
type topic struct {
	client *kgo.Client
	name   string
	leader *route

	// These are set by locate.
	clusterID string
	id        [16]byte
	replicas  int

	// epoch is the highest partition leader epoch seen. Naming it in requests
	// keeps a deposed broker from answering them.
	epoch atomic.Int32
}

func newTopic(client *kgo.Client, name string) *topic {
	t := &topic{client: client, name: name}
	t.leader = &route{client: client, find: t.findLeader}
	t.epoch.Store(-1)
	return t
}

func (t *topic) metadata(ctx context.Context) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	response, err := request.RequestWith(ctx, t.client)
	if err == nil && len(response.Topics) != 1 {
		err = fmt.Errorf("metadata describes %d topics instead of one", len(response.Topics))
	}
	return response, err
}

// reach returns the cluster's first answer, giving every seed broker a try.
func (t *topic) reach(ctx context.Context, timeout time.Duration) (*kmsg.MetadataResponse, error) {
	seeds, _ := t.client.OptValue(kgo.SeedBrokers).([]string)
	for start, tries := time.Now(), 1; ; tries++ {
		attempt, cancel := context.WithTimeout(ctx, max(timeout, reachTimeout))
		response, err := t.metadata(attempt)
		cancel()
		if err == nil {
			return response, nil
		}
		triedEnough := tries >= len(seeds) && time.Since(start) > reachTimeout
		if !retryable(err) || triedEnough || ctx.Err() != nil {
			return nil, fmt.Errorf("cannot connect to Kafka at %s: %w", strings.Join(seeds, ","), asNoAnswer(err))
		}
		sleep(ctx, maxRetryPause)
	}
}

// locate waits until the topic has a leader, and notes which topic it is.
func (t *topic) locate(ctx context.Context) error {
	var found kmsg.MetadataResponseTopic
	err := retry(ctx, func() error {
		response, err := t.metadata(ctx)
		if err != nil {
			return err
		}
		found = response.Topics[0]
		if response.ClusterID != nil {
			t.clusterID = *response.ClusterID
		}
		_, err = t.leaderIn(found)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot use topic %s: %w", t.name, err)
	}
	t.id, t.replicas = found.TopicID, len(found.Partitions[0].Replicas)
	if n := len(found.Partitions); n != 1 {
		return fmt.Errorf("topic %s has %d partitions, and must have exactly one", t.name, n)
	}
	return nil
}

func (t *topic) findLeader(ctx context.Context) (int32, error) {
	response, err := t.metadata(ctx)
	if err != nil {
		return 0, err
	}
	found := response.Topics[0]
	if unknown := [16]byte{}; found.ErrorCode == 0 && t.id != unknown && found.TopicID != unknown && found.TopicID != t.id {
		return 0, lost(t.name, "was deleted and created again")
	}
	return t.leaderIn(found)
}

func (t *topic) leaderIn(found kmsg.MetadataResponseTopic) (int32, error) {
	if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
		return 0, err
	}
	for _, partition := range found.Partitions {
		if partition.Partition == 0 && partition.Leader >= 0 {
			t.sawEpoch(partition.LeaderEpoch)
			return partition.Leader, nil
		}
	}
	return 0, kerr.LeaderNotAvailable
}

func (t *topic) sawEpoch(epoch int32) {
	for known := t.epoch.Load(); epoch > known && !t.epoch.CompareAndSwap(known, epoch); {
		known = t.epoch.Load()
	}
}

// prepare locates the topic. If that is missing, it creates it or returns errNoTopic.
func (t *topic) prepare(ctx context.Context, config Config, create bool) error {
	cluster, err := t.reach(ctx, config.WriteTimeout)
	if err != nil {
		return err
	}
	if cluster.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code {
		if !create {
			return errNoTopic
		}
		if err := t.create(ctx, config, len(cluster.Brokers)); err != nil {
			return err
		}
		return t.locate(ctx)
	}
	if err := t.locate(ctx); err != nil {
		return err
	}
	switch {
	case config.bundled():
		return t.configure(ctx, topicSettings(config, 1))
	case create && len(config.TopicSettings) > 0:
		config.Logger.Info("the topic exists and keeps the settings it has", "topic", t.name)
	}
	return nil
}

func topicSettings(config Config, replicas int) map[string]string {
	settings := map[string]string{"cleanup.policy": "compact"}
	if config.bundled() {
		settings["max.message.bytes"] = strconv.Itoa(largestBatch)
		// Only closed segments are compacted, and a registry fills them slowly.
		settings["segment.bytes"] = strconv.Itoa(largestBatch)
		settings["segment.ms"] = strconv.Itoa(int(millis(time.Hour)))
		settings["min.cleanable.dirty.ratio"] = "0.1"
	} else {
		settings["unclean.leader.election.enable"] = "false"
		settings["min.insync.replicas"] = strconv.Itoa(min(2, replicas/3+1))
	}
	maps.Copy(settings, config.tuning)
	maps.Copy(settings, config.TopicSettings)
	return settings
}

func (t *topic) create(ctx context.Context, config Config, brokers int) error {
	replicas := max(1, min(cmp.Or(config.ReplicationFactor, 3), brokers))
	if replicas < config.ReplicationFactor {
		config.Logger.Warn("the cluster has fewer brokers than the replication factor, so the topic gets fewer replicas",
			"topic", t.name, "wanted", config.ReplicationFactor, "replicas", replicas)
	}
	settings := map[string]*string{}
	for name, value := range topicSettings(config, replicas) {
		settings[name] = &value
	}
	var created kadm.CreateTopicResponse
	err := retry(ctx, func() (err error) {
		created, err = kadm.NewClient(t.client).CreateTopic(ctx, 1, int16(replicas), settings, t.name)
		return err
	})
	if len(config.tuning) > 0 && (errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig)) {
		config.Logger.Info("the topic gets the cluster's default settings", "topic", t.name, "reason", brokerError(err, created.ErrMessage))
		config.tuning = nil
		return t.create(ctx, config, brokers)
	}
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("cannot create topic %s: %w", t.name, brokerError(err, created.ErrMessage))
	}
	return nil
}

func (t *topic) configure(ctx context.Context, settings map[string]string) error {
	current, err := t.settings(ctx)
	if err != nil {
		return err
	}
	// A topic of another name may hold someone's records, which compaction would remove.
	if err := checkPolicy(t.name, current); err != nil && t.name != DefaultTopic {
		return err
	}
	var changes []kadm.AlterConfig
	for name, value := range settings {
		if current[name] != value {
			changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	responses, err := kadm.NewClient(t.client).AlterTopicConfigs(ctx, changes, t.name)
	for _, response := range responses {
		err = cmp.Or(err, brokerError(response.Err, response.ErrMessage))
	}
	if err != nil {
		return fmt.Errorf("cannot change the settings of topic %s: %w", t.name, err)
	}
	return nil
}

// brokerError prefers a broker's own words to those that go with its error code.
func brokerError(err error, message string) error {
	if err == nil || message == "" {
		return err
	}
	return errors.New(message)
}

// settings are a topic's, as Kafka names them.
type settings map[string]string

func (t *topic) settings(ctx context.Context) (settings, error) {
	found := settings{}
	err := retry(ctx, func() error {
		resources, err := kadm.NewClient(t.client).DescribeTopicConfigs(ctx, t.name)
		for _, resource := range resources {
			err = cmp.Or(err, resource.Err)
			for _, config := range resource.Configs {
				found[config.Key] = config.MaybeValue()
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings of topic %s: %w", t.name, err)
	}
	return found, nil
}

func (s settings) number(name string, fallback int) int {
	if n, err := strconv.Atoi(s[name]); err == nil {
		return n
	}
	return fallback
}

// maxBatchBytes is the size of the largest batch that the topic takes.
func (s settings) maxBatchBytes() int {
	return min(s.number("max.message.bytes", 1<<20), s.number("segment.bytes", largestBatch), largestBatch)
}

func (s settings) tombstoneRetention() time.Duration {
	const longest = 10 * 365 * 24 * 60 * 60 * 1000
	return time.Duration(min(s.number("delete.retention.ms", longest), longest)) * time.Millisecond
}

func checkPolicy(topic string, s settings) error {
	if policy := s["cleanup.policy"]; policy != "compact" {
		return fmt.Errorf("topic %s has cleanup.policy=%s, under which Kafka may delete records that are in use; set it to compact", topic, policy)
	}
	return nil
}

// What listOffset can be asked for. Below the stable end every transaction is decided.
const (
	stableEnd = -1
	earliest  = -2
)

// stableEnd asks until Kafka answers or ctx ends.
func (t *topic) stableEnd(ctx context.Context) (end int64, err error) {
	err = retry(ctx, func() (err error) {
		end, err = t.listOffset(ctx, stableEnd)
		return err
	})
	return end, err
}

func (t *topic) listOffset(ctx context.Context, which int64) (offset int64, err error) {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp, partition.CurrentLeaderEpoch = which, t.epoch.Load()
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID, request.IsolationLevel = -1, readCommitted
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	_, err = ask(ctx, t.leader, request, func(response *kmsg.ListOffsetsResponse) int16 {
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return kerr.UnknownServerError.Code
		}
		offset = response.Topics[0].Partitions[0].Offset
		return response.Topics[0].Partitions[0].ErrorCode
	})
	return offset, err
}
