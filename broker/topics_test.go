package broker

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTopicLifeCycle(t *testing.T) {
	n := startNode(t, Config{})
	created, err := n.admin().CreateTopic(n.ctx, -1, 3, nil, "t")
	check(t, err)
	equal(t, fmt.Sprint(created.NumPartitions, created.ReplicationFactor, created.Configs["cleanup.policy"].Source), "1 1 DEFAULT_CONFIG")
	n.produce(n.client(), "t", "a=1")
	grown, err := n.admin().UpdatePartitions(n.ctx, 3, "t")
	check(t, err)
	check(t, grown.Error())
	shrunk, err := n.admin().UpdatePartitions(n.ctx, 2, "t")
	check(t, err)
	failsWith(t, shrunk.Error(), kerr.InvalidPartitions)

	n.crash()
	topics, err := n.admin().ListTopics(n.ctx)
	check(t, err)
	equal(t, fmt.Sprint(topics["t"].ID, len(topics["t"].Partitions)), fmt.Sprint(created.ID, 3))
	dirs, err := n.admin().DescribeBrokerLogDirs(n.ctx, nodeID, nil)
	check(t, err)
	equal(t, dirs.Size(), int64(len(plainBatch("a=1"))))

	dir := n.file("topics/t-*")
	_, err = n.admin().DeleteTopic(n.ctx, "t")
	check(t, err)
	_, err = os.Stat(dir)
	failsWith(t, err, os.ErrNotExist)
	again, err := n.admin().CreateTopic(n.ctx, 1, 1, nil, "t")
	check(t, err)
	equal(t, again.ID == created.ID, false)
	equal(t, n.wire().contents("t"), "")
}

func TestTopicsThatAreRefused(t *testing.T) {
	m := startMachine(t, map[string]string{"kanon.max.partitions": "5"})
	check(t, m.createTopic("t", 1))
	check(t, m.createTopic(strings.Repeat("n", 249), 1))
	failsWith(t, m.createTopic("t", 1), kerr.TopicAlreadyExists)
	for _, name := range []string{"", "..", "a/b", "é", strings.Repeat("n", 250)} {
		failsWith(t, m.createTopic(name, 1), kerr.InvalidTopicException)
	}
	failsWith(t, m.createTopic("u", 0), kerr.InvalidPartitions)
	failsWith(t, m.createTopic("u", 4), kerr.PolicyViolation)
	for _, setting := range []string{
		"retention=1", "retention.ms=soon", "cleanup.policy=shred", "min.cleanable.dirty.ratio=NaN",
		"confluent.value.schema.validation=true", "kanon.key.validation=payload", "confluent.key.subject.name.strategy=Mine",
	} {
		failsWith(t, m.createTopic("u", 1, setting), kerr.InvalidConfig)
	}
	failsWith(t, m.createTopic("u", 1, "min.compaction.lag.ms=2", "max.compaction.lag.ms=1"), kerr.InvalidConfig)
}

func TestTopicsAreCreatedOnDemandIfBothSidesAgree(t *testing.T) {
	ask := func(w wire, topic string, allow bool) string {
		request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}, AllowAutoTopicCreation: allow}
		answer := w.do(request).(*kmsg.MetadataResponse).Topics[0]
		return fmt.Sprint(answer.ErrorCode, len(answer.Partitions))
	}
	w := startNode(t, Config{Settings: map[string]string{"num.partitions": "2"}, ProtectedTopics: []string{"_schemas"}}).wire()
	equal(t, ask(w, "t", false), "3 0")
	equal(t, ask(w, "t", true), "0 2")
	equal(t, ask(w, "_schemas", true), "3 0")
	equal(t, ask(startMachine(t, map[string]string{"auto.create.topics.enable": "false"}).wire, "t", true), "3 0")
}

func TestTopicSettings(t *testing.T) {
	n := startNode(t, Config{Settings: map[string]string{"log.retention.hours": "1"}})
	n.createTopic("t", 1, "segment.ms=5000")
	setting := func(name string) string {
		t.Helper()
		described, err := n.admin().DescribeTopicConfigs(n.ctx, "t")
		check(t, err)
		for _, config := range described[0].Configs {
			if config.Key == name {
				return fmt.Sprint(config.MaybeValue(), " ", config.Source)
			}
		}
		return "missing"
	}
	equal(t, setting("retention.ms"), "3600000 STATIC_BROKER_CONFIG")
	altered, err := n.admin().AlterTopicConfigs(n.ctx, []kadm.AlterConfig{
		{Op: kadm.AppendConfig, Name: "cleanup.policy", Value: new("compact")},
		{Op: kadm.DeleteConfig, Name: "segment.ms"},
	}, "t")
	check(t, err)
	check(t, altered[0].Err)
	_, err = n.admin().ValidateAlterTopicConfigs(n.ctx, []kadm.AlterConfig{{Name: "segment.ms", Value: new("1")}}, "t")
	check(t, err)
	n.crash()
	equal(t, setting("cleanup.policy"), "delete,compact DYNAMIC_TOPIC_CONFIG")
	equal(t, setting("segment.ms"), "604800000 DEFAULT_CONFIG")

	_, err = n.admin().AlterTopicConfigsState(n.ctx, []kadm.AlterConfig{{Name: "segment.bytes", Value: new("14")}}, "t")
	check(t, err)
	equal(t, setting("cleanup.policy"), "delete DEFAULT_CONFIG")
	n.produce(n.client(), "t", "a=1", "b=2")
	segments, err := filepath.Glob(filepath.Join(n.config.Dir, segmentOfT))
	check(t, err)
	equal(t, len(segments), 2)
}

func TestBadConfigurationIsNamed(t *testing.T) {
	for want, config := range map[string]Config{
		`no setting "num.partition"`:              {Settings: map[string]string{"num.partition": "1"}},
		`num.partitions must be a whole number`:   {Settings: map[string]string{"num.partitions": "0"}},
		`default for it is log.segment.bytes`:     {Settings: map[string]string{"segment.bytes": "1000"}},
		`"example.com" must be a host and a port`: {Advertise: "example.com"},
	} {
		config.Dir = t.TempDir()
		_, err := Open(config)
		mentions(t, err, want)
	}
}

func TestTheAdvertisedAddress(t *testing.T) {
	n := startNode(t, Config{Advertise: "kafka.example:19092"})
	self := n.wire().do(&kmsg.MetadataRequest{}).(*kmsg.MetadataResponse).Brokers[0]
	equal(t, fmt.Sprint(self.Host, ":", self.Port), "kafka.example:19092")
}

func TestTheManualListsEverySetting(t *testing.T) {
	manual, err := os.ReadFile("../docs/broker.md")
	check(t, err)
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	for _, value := range append(m.broker.settings.Describe(), m.broker.settings.DescribeTopic(m.broker.topics.Get("t").Settings)...) {
		if !strings.Contains(string(manual), "`"+value.Name+"`") {
			t.Errorf("docs/broker.md does not name %s", value.Name)
		}
	}
}
