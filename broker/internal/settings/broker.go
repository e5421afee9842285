package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var brokerDefinitions = []definition{
	{name: "auto.create.topics.enable", fallback: "true", kind: boolean},
	{name: "connections.max.idle.ms", fallback: "600000", kind: longFrom(1)},
	{name: "connections.max.reauth.ms", fallback: "0", kind: longFrom(0)},
	{name: "default.replication.factor", fallback: "1", kind: intFrom(1)},
	{name: "delete.topic.enable", fallback: "true", kind: boolean},
	{name: "fetch.max.bytes", fallback: "57671680", kind: integer(kmsg.ConfigTypeInt, 1024, 1<<30)},
	{name: "group.initial.rebalance.delay.ms", fallback: "0", kind: intFrom(0)},
	{name: "group.max.session.timeout.ms", fallback: "1800000", kind: intFrom(1)},
	{name: "group.max.size", fallback: "10000", kind: intFrom(1)},
	{name: "group.min.session.timeout.ms", fallback: "6000", kind: intFrom(1)},
	{name: "kanon.decompressed.batch.max.bytes", fallback: "104857600", kind: intFrom(1)},
	{name: "kanon.enforce.owners", fallback: "true", kind: boolean},
	{name: "kanon.fsync.before.ack", fallback: "true", kind: boolean},
	{name: "kanon.group.member.max.bytes", fallback: "1048576", kind: intFrom(1)},
	{name: "kanon.group.members.total.max.bytes", fallback: "67108864", kind: intFrom(1)},
	{name: "kanon.max.groups", fallback: "100000", kind: intFrom(1)},
	{name: "kanon.max.partitions", fallback: "10000", kind: intFrom(1)},
	{name: "kanon.max.transactional.ids", fallback: "100000", kind: intFrom(1)},
	{name: "kanon.socket.stall.timeout.ms", fallback: "30000", kind: longFrom(1)},
	{name: "kanon.validation.batch.max.ms", fallback: "5000", kind: intFrom(1)},
	{name: "log.cleaner.backoff.ms", fallback: "15000", kind: longFrom(1)},
	{name: "log.cleaner.dedupe.buffer.size", fallback: "33554432", kind: longFrom(1)},
	{name: "log.flush.offset.checkpoint.interval.ms", fallback: "60000", kind: intFrom(1)},
	{name: "log.retention.check.interval.ms", fallback: "300000", kind: longFrom(1)},
	{name: "max.connections", fallback: "10000", kind: intFrom(1)},
	{name: "num.partitions", fallback: "1", kind: intFrom(1)},
	{name: "offset.metadata.max.bytes", fallback: "4096", kind: integer(kmsg.ConfigTypeInt, 0, 32767)},
	{name: "offsets.retention.minutes", fallback: "10080", kind: intFrom(1)},
	{name: "offsets.topic.segment.bytes", fallback: "1048576", kind: intFrom(1)},
	{name: "producer.id.expiration.ms", fallback: "86400000", kind: intFrom(1)},
	{name: "queued.max.request.bytes", fallback: "268435456", kind: intFrom(1)},
	{name: "socket.request.max.bytes", fallback: "104857600", kind: integer(kmsg.ConfigTypeInt, 1024, 1<<30)},
	{name: "transaction.abort.timed.out.transaction.cleanup.interval.ms", fallback: "1000", kind: intFrom(1)},
	{name: "transaction.max.timeout.ms", fallback: "900000", kind: intFrom(1)},
	{name: "transactional.id.expiration.ms", fallback: "604800000", kind: intFrom(1)},
}

// coarseNames give a setting in a larger unit. The finest that is set counts.
var coarseNames = []struct {
	name, target string
	unit         time.Duration
}{
	{"log.retention.minutes", "log.retention.ms", time.Minute},
	{"log.retention.hours", "log.retention.ms", time.Hour},
	{"log.roll.hours", "log.roll.ms", time.Hour},
}

// Broker is the broker's settings.
type Broker struct {
	AutoCreateTopics, DeleteTopics, FsyncBeforeAck, EnforceOwners bool
	DefaultPartitions, MaxPartitions                              int

	MaxConnections, MaxRequestBytes, MaxQueuedBytes, MaxFetchBytes, MaxDecompressedBytes int
	IdleTimeout, StallTimeout, SessionLifetime, ValidationBudget                         time.Duration

	CleanerBackoff, CheckpointInterval, RetentionInterval, ProducerExpiry time.Duration
	CleanerBytes, JournalSegmentBytes                                     int64

	InitialRebalanceDelay, MinSessionTimeout, MaxSessionTimeout, OffsetRetention time.Duration
	MaxGroups, MaxGroupSize, MaxOffsetMetadata                                   int
	MaxMemberBytes, MaxAllMembersBytes                                           int

	TransactionCheckInterval, MaxTransactionTimeout, TransactionalIDExpiry time.Duration
	MaxTransactionalIDs                                                    int

	// CanValidate says that topics may ask for schema validation.
	CanValidate bool
	given       values
}

// allBrokerDefinitions adds the defaults for topics to the broker's own settings.
func allBrokerDefinitions() []definition {
	all := slices.Clone(brokerDefinitions)
	for _, d := range topicDefinitions {
		if d.brokerName != "" {
			all = append(all, definition{name: d.brokerName, fallback: d.fallback, kind: d.kind})
		}
	}
	return all
}

func find(definitions []definition, name string) (definition, bool) {
	i := slices.IndexFunc(definitions, func(d definition) bool { return d.name == name })
	if i < 0 {
		return definition{}, false
	}
	return definitions[i], true
}

func checkBroker(given map[string]string) (values, error) {
	checked := values{}
	maps.Copy(checked, given)
	for _, coarse := range coarseNames {
		text, ok := checked[coarse.name]
		if !ok {
			continue
		}
		text, err := definition{kind: intFrom(-1)}.normalize(coarse.name, text)
		if err != nil {
			return nil, err
		}
		checked[coarse.name] = text
		if checked[coarse.target] == "" {
			checked[coarse.target] = strconv.FormatInt(max(-1, checked.number(coarse.name)*coarse.unit.Milliseconds()), 10)
		}
		delete(checked, coarse.name)
	}
	definitions := allBrokerDefinitions()
	for _, name := range slices.Sorted(maps.Keys(checked)) {
		d, ok := find(definitions, name)
		if topic, _ := find(topicDefinitions, name); !ok && topic.brokerName != "" {
			return nil, fmt.Errorf("%q is a topic setting; the broker's default for it is %s", name, topic.brokerName)
		} else if !ok {
			return nil, fmt.Errorf("the broker has no setting %q", name)
		}
		var err error
		checked[name], err = d.normalize(name, checked[name])
		if err != nil {
			return nil, err
		}
	}
	return checked, nil
}

// ParseBroker checks the given settings and fills in the others.
func ParseBroker(given map[string]string) (*Broker, error) {
	checked, err := checkBroker(given)
	if err != nil {
		return nil, err
	}
	v := values{}
	for _, d := range brokerDefinitions {
		v[d.name] = d.fallback
	}
	maps.Copy(v, checked)
	millis := func(name string) time.Duration { return v.duration(name, time.Millisecond) }
	count := func(name string) int { return int(v.number(name)) }
	b := &Broker{
		AutoCreateTopics:         v.flag("auto.create.topics.enable"),
		DeleteTopics:             v.flag("delete.topic.enable"),
		EnforceOwners:            v.flag("kanon.enforce.owners"),
		FsyncBeforeAck:           v.flag("kanon.fsync.before.ack"),
		DefaultPartitions:        count("num.partitions"),
		MaxPartitions:            count("kanon.max.partitions"),
		MaxConnections:           count("max.connections"),
		MaxRequestBytes:          count("socket.request.max.bytes"),
		MaxQueuedBytes:           count("queued.max.request.bytes"),
		MaxFetchBytes:            count("fetch.max.bytes"),
		ValidationBudget:         millis("kanon.validation.batch.max.ms"),
		MaxDecompressedBytes:     count("kanon.decompressed.batch.max.bytes"),
		IdleTimeout:              millis("connections.max.idle.ms"),
		StallTimeout:             millis("kanon.socket.stall.timeout.ms"),
		SessionLifetime:          millis("connections.max.reauth.ms"),
		CleanerBackoff:           millis("log.cleaner.backoff.ms"),
		CheckpointInterval:       millis("log.flush.offset.checkpoint.interval.ms"),
		RetentionInterval:        millis("log.retention.check.interval.ms"),
		ProducerExpiry:           millis("producer.id.expiration.ms"),
		JournalSegmentBytes:      v.number("offsets.topic.segment.bytes"),
		CleanerBytes:             v.number("log.cleaner.dedupe.buffer.size"),
		InitialRebalanceDelay:    millis("group.initial.rebalance.delay.ms"),
		MinSessionTimeout:        millis("group.min.session.timeout.ms"),
		MaxSessionTimeout:        millis("group.max.session.timeout.ms"),
		OffsetRetention:          v.duration("offsets.retention.minutes", time.Minute),
		MaxGroups:                count("kanon.max.groups"),
		MaxGroupSize:             count("group.max.size"),
		MaxMemberBytes:           count("kanon.group.member.max.bytes"),
		MaxAllMembersBytes:       count("kanon.group.members.total.max.bytes"),
		MaxOffsetMetadata:        count("offset.metadata.max.bytes"),
		TransactionCheckInterval: millis("transaction.abort.timed.out.transaction.cleanup.interval.ms"),
		MaxTransactionTimeout:    millis("transaction.max.timeout.ms"),
		TransactionalIDExpiry:    millis("transactional.id.expiration.ms"),
		MaxTransactionalIDs:      count("kanon.max.transactional.ids"),
		given:                    checked,
	}
	_, err = b.ParseTopic(nil)
	return b, err
}

// Describe lists all the broker's settings.
func (b *Broker) Describe() []Value {
	var all []Value
	for _, d := range allBrokerDefinitions() {
		d.brokerName = d.name
		all = append(all, b.resolve(d, nil))
	}
	return all
}

// resolve picks a topic's own value, or else the broker's, or else the fallback.
func (b *Broker) resolve(d definition, own values) Value {
	var candidates []Value
	if text, ok := own[d.name]; ok {
		candidates = append(candidates, Value{Name: d.name, Text: text, Source: kmsg.ConfigSourceDynamicTopicConfig})
	}
	if text, ok := b.given[d.brokerName]; ok {
		candidates = append(candidates, Value{Name: d.brokerName, Text: text, Source: kmsg.ConfigSourceStaticBrokerConfig})
	}
	candidates = append(candidates, Value{Name: cmp.Or(d.brokerName, d.name), Text: d.fallback, Source: kmsg.ConfigSourceDefaultConfig})
	return Value{d.name, candidates[0].Text, d.kind.wire, candidates[0].Source, candidates}
}
