package proxy

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/registry/internal/proxy/consumer"
)

// Settings are those of Confluent's kafka-rest.properties that shape the API.
type Settings struct {
	v2, v3 bool
	// instanceTag goes into the names that the proxy makes up for instances.
	instanceTag     string
	instanceTimeout time.Duration

	// These are the defaults of an instance.
	reset                    consumer.Reset
	autoCommit               bool
	sessionTimeout, readWait time.Duration
	readMinBytes             int64
	// readMaxBytes caps max_bytes.
	readMaxBytes int64

	maxBatchEntries int
	// maxEntryBytes bounds each record of a v3 stream, unless it is 0.
	maxEntryBytes     int
	maxStreamDuration time.Duration
	// nullIsTombstone holds even under a schema that takes null.
	nullIsTombstone bool

	producerOptions, consumerOptions []kgo.Opt
	// strategies names the class of each side's subject strategy, or is "" for the topic's name.
	strategies   [2]string
	ruleSettings map[string]string
}

var compressions = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// ReadSettings also returns the names of the properties that have no effect.
func ReadSettings(values map[string]string) (_ Settings, unused []string, _ error) {
	p := properties.New(values)
	s := Settings{
		v2: p.Enabled(true, "api.v2.enable"), v3: p.Enabled(true, "api.v3.enable"),
		instanceTimeout: p.Millis(300_000, "consumer.instance.timeout.ms"),

		reset:          consumer.Reset(p.OneOf("latest", []string{"latest", "earliest", "none"}, "consumer.auto.offset.reset")),
		autoCommit:     p.Enabled(true, "consumer.enable.auto.commit"),
		sessionTimeout: max(time.Second, p.Millis(10_000, "consumer.session.timeout.ms", "client.session.timeout.ms")),
		readWait:       p.Millis(1000, "consumer.request.timeout.ms"),
		readMinBytes:   int64(p.Number(-1, "fetch.min.bytes")),
		readMaxBytes:   int64(p.Count(4<<20, "consumer.request.max.bytes")),

		maxBatchEntries:   p.Count(10, "api.v3.produce.batch.maximum.entries"),
		maxEntryBytes:     p.Count(0, "api.v3.produce.request.size.limit.max.bytes"),
		maxStreamDuration: p.Millis(86_400_000, "streaming.connection.max.duration.ms"),
		nullIsTombstone:   p.Enabled(false, "null.request.body.always.publishes.empty.record"),
	}
	if id := p.Value("id"); id != "" {
		s.instanceTag = id + "-"
	}
	s.producerOptions = []kgo.Opt{
		kgo.ProducerLinger(p.Millis(0, "producer.linger.ms", "client.linger.ms")),
		kgo.ProducerBatchCompression(compressions[p.OneOf("none", []string{"none", "gzip", "snappy", "lz4", "zstd"}, "producer.compression.type", "client.compression.type")]),
		kgo.ProducerBatchMaxBytes(int32(p.Count(1_048_576, "producer.max.request.size", "client.max.request.size"))),
	}
	if p.OneOf("", []string{"read_committed", "read_uncommitted"}, "consumer.isolation.level", "client.isolation.level") == "read_committed" {
		s.consumerOptions = append(s.consumerOptions, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}

	const serdePrefix = "schema.registry."
	for side, name := range sides {
		s.strategies[side] = p.Class(slices.Sorted(maps.Keys(records.Strategies)), serdePrefix+name+".subject.name.strategy")
	}
	s.ruleSettings = allrules.Settings(properties.New(p.Under(serdePrefix)))
	for name := range s.ruleSettings {
		p.Lookup(serdePrefix + name)
	}
	return s, p.UnreadNames(), p.Err()
}
