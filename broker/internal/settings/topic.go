package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/partition"
)

const topicNameStrategy = "io.confluent.kafka.serializers.subject.TopicNameStrategy"

var topicDefinitions = []definition{
	{"cleanup.policy", "delete", cleanupPolicies, "log.cleanup.policy"},
	{"delete.retention.ms", "86400000", longFrom(0), "log.cleaner.delete.retention.ms"},
	{"flush.messages", forever, longFrom(1), "log.flush.interval.messages"},
	{"max.compaction.lag.ms", forever, longFrom(1), "log.cleaner.max.compaction.lag.ms"},
	{"max.message.bytes", "1048588", intFrom(0), "message.max.bytes"},
	{"message.timestamp.after.max.ms", "3600000", longFrom(0), "log.message.timestamp.after.max.ms"},
	{"message.timestamp.before.max.ms", forever, longFrom(0), "log.message.timestamp.before.max.ms"},
	{"message.timestamp.type", "CreateTime", oneOf("CreateTime", "LogAppendTime"), "log.message.timestamp.type"},
	{"min.cleanable.dirty.ratio", "0.5", ratio, "log.cleaner.min.cleanable.ratio"},
	{"min.compaction.lag.ms", "0", longFrom(0), "log.cleaner.min.compaction.lag.ms"},
	{"retention.bytes", "-1", longFrom(-1), "log.retention.bytes"},
	{"retention.ms", "604800000", longFrom(-1), "log.retention.ms"},
	{"segment.bytes", "1073741824", intFrom(14), "log.segment.bytes"},
	{"segment.ms", "604800000", longFrom(1), "log.roll.ms"},

	{"confluent.key.schema.validation", "false", boolean, ""},
	{"confluent.key.subject.name.strategy", topicNameStrategy, subjectStrategy, ""},
	{"confluent.value.schema.validation", "false", boolean, ""},
	{"confluent.value.subject.name.strategy", topicNameStrategy, subjectStrategy, ""},
	{"kanon.key.validation", "none", oneOf("none", "id", "payload", "rules"), ""},
	{"kanon.value.validation", "none", oneOf("none", "id", "payload", "rules"), ""},

	// These are stored and reported for the tools that set them, and do nothing.
	{"compression.gzip.level", "-1", integer(kmsg.ConfigTypeInt, -1, 9), ""},
	{"compression.lz4.level", "9", integer(kmsg.ConfigTypeInt, 1, 17), ""},
	{"compression.type", "producer", oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"), ""},
	{"compression.zstd.level", "3", integer(kmsg.ConfigTypeInt, -131072, 22), ""},
	{"file.delete.delay.ms", "60000", longFrom(0), ""},
	{"flush.ms", forever, longFrom(0), ""},
	{"follower.replication.throttled.replicas", "", anyList, ""},
	{"index.interval.bytes", "4096", intFrom(0), ""},
	{"leader.replication.throttled.replicas", "", anyList, ""},
	{"local.retention.bytes", "-2", longFrom(-2), ""},
	{"local.retention.ms", "-2", longFrom(-2), ""},
	{"message.downconversion.enable", "true", boolean, ""},
	{"message.format.version", "3.0-IV1", anyText, ""},
	{"message.timestamp.difference.max.ms", forever, longFrom(0), ""},
	{"min.insync.replicas", "1", intFrom(1), "min.insync.replicas"},
	{"preallocate", "false", boolean, ""},
	{"remote.log.copy.disable", "false", boolean, ""},
	{"remote.log.delete.on.disable", "false", boolean, ""},
	{"remote.storage.enable", "false", boolean, ""},
	{"segment.index.bytes", "10485760", intFrom(4), ""},
	{"segment.jitter.ms", "0", longFrom(0), ""},
	{"unclean.leader.election.enable", "false", boolean, ""},
}

// Validation is what a topic asks of its keys or of its values.
type Validation struct {
	Enabled, Payload, Conditions bool
	// Strategy is the subject strategy's class name, without its package.
	Strategy string
}

// Topic is a topic's settings. It is never changed.
type Topic struct {
	// Own holds the settings that were made on the topic itself.
	Own map[string]string
	partition.Policy
	MaxBatchBytes                 int64
	AppendTime, FlushEveryBatch   bool
	MaxMillisAhead, MaxMillisBack int64
	Key, Value                    Validation
}

// Validates reports whether the topic asks for any schema validation.
func (t *Topic) Validates() bool { return t.Key.Enabled || t.Value.Enabled }

// ParseTopic checks a topic's own settings and fills in the others.
func (b *Broker) ParseTopic(given map[string]string) (*Topic, error) {
	own := values{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		d, ok := find(topicDefinitions, name)
		if !ok {
			return nil, fmt.Errorf("topics have no setting %q", name)
		}
		var err error
		own[name], err = d.normalize(name, given[name])
		if err != nil {
			return nil, err
		}
	}
	v := values{}
	for _, d := range topicDefinitions {
		v[d.name] = b.resolve(d, own).Text
	}
	policies := SplitList(v["cleanup.policy"])
	dirtyRatio, _ := strconv.ParseFloat(v["min.cleanable.dirty.ratio"], 64) // It has been checked.
	t := &Topic{
		Own: own,
		Policy: partition.Policy{
			SegmentBytes:    v.number("segment.bytes"),
			SegmentMillis:   v.number("segment.ms"),
			Delete:          slices.Contains(policies, "delete"),
			RetentionBytes:  v.number("retention.bytes"),
			RetentionMillis: v.number("retention.ms"),
			Compact:         slices.Contains(policies, "compact"),
			MinDirtyRatio:   dirtyRatio,
			MinLagMillis:    v.number("min.compaction.lag.ms"),
			MaxLagMillis:    v.number("max.compaction.lag.ms"),
			TombstoneMillis: v.number("delete.retention.ms"),
		},
		MaxBatchBytes:   v.number("max.message.bytes"),
		AppendTime:      v["message.timestamp.type"] == "LogAppendTime",
		FlushEveryBatch: v.number("flush.messages") == 1,
		MaxMillisAhead:  v.number("message.timestamp.after.max.ms"),
		MaxMillisBack:   v.number("message.timestamp.before.max.ms"),
		Key:             v.validation("key"),
		Value:           v.validation("value"),
	}
	if t.MinLagMillis > t.MaxLagMillis {
		return t, ErrLagsCross
	}
	return t, nil
}

// ErrLagsCross comes with settings that are usable, since each is valid alone.
var ErrLagsCross = errors.New("min.compaction.lag.ms must not be above max.compaction.lag.ms")

func (v values) validation(part string) Validation {
	depth := v["kanon."+part+".validation"]
	return Validation{
		Enabled:    depth != "none" || v.flag("confluent."+part+".schema.validation"),
		Payload:    depth == "payload" || depth == "rules",
		Conditions: depth == "rules",
		Strategy:   className(v["confluent."+part+".subject.name.strategy"]),
	}
}

// DescribeTopic lists all of a topic's settings.
func (b *Broker) DescribeTopic(t *Topic) []Value {
	all := make([]Value, len(topicDefinitions))
	for i, d := range topicDefinitions {
		all[i] = b.resolve(d, t.Own)
	}
	return all
}
