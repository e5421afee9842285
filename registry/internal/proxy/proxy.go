// Package proxy serves the API of Confluent's REST Proxy: v2, the parts of v3
// that concern topics, groups and records, and Kanon's own stream of a topic.
//
// Requests come through package httpd, records with a schema go through the one
// record path, and package consumer does the work of a consumer instance.
package proxy

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/metrics"
	"github.com/kanon/kanon/registry/internal/proxy/consumer"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules/kms"
)

// Config describes a proxy.
type Config struct {
	Settings
	// Admin and Producer connect the clients that all callers share. Consumer
	// connects those of one user, whose name is "" without access control.
	Admin, Producer []kgo.Opt
	Consumer        func(user string) []kgo.Opt

	// Registry returns a client of the schema registry. If it is nil, the formats
	// with a schema are off.
	Registry func() (*serde.Client, error)
	// RegistryKnowsCaller says that the client's requests have the identity of the
	// caller whom they serve. Each user then gets a client of its own.
	RegistryKnowsCaller bool
	// KMSDrivers serve encryption rules. As any writer can name a KMS in a rule,
	// they must refuse the keys that the operator has not allowed.
	KMSDrivers []kms.Driver

	// OwnTopics match the topics that hold a registry's state.
	// ElectionGroup is where its nodes elect a leader. No caller may change either.
	OwnTopics     []string
	ElectionGroup string
	// AdvertiseURL, if not empty, starts every link in place of the request's own host.
	AdvertiseURL string

	MaxInstances, MaxStreams int
	// MaxBufferedBytes bounds the records that wait for Kafka, and apart from
	// them, those that wait for their readers.
	MaxBufferedBytes int64

	// Auth is nil while access control is off.
	Auth    *auth.Authority
	Metrics *metrics.Metrics
	Logger  *slog.Logger
}

// Proxy is one node of the REST Proxy.
type Proxy struct {
	config Config
	// kafka makes the administrative requests.
	kafka          *kgo.Client
	knownClusterID atomic.Pointer[string]

	producer    *producer
	instances   instanceTable
	budget      *consumer.Budget
	openStreams atomic.Int64
	paths       recordPaths

	produced, failed, consumed prometheus.Counter
}

// New returns a proxy that connects at its first request.
func New(config Config) (*Proxy, error) {
	p := &Proxy{config: config, budget: consumer.NewBudget(config.MaxBufferedBytes)}
	p.instances = instanceTable{limit: config.MaxInstances, timeout: config.instanceTimeout, logger: config.Logger, instances: map[instanceKey]*instance{}}
	if err := p.initRecordPaths(); err != nil {
		return nil, err
	}
	var err error
	if p.kafka, err = kgo.NewClient(slices.Concat(config.Admin, []kgo.Opt{kgo.MetadataMinAge(metadataMinAge)})...); err != nil {
		return nil, err
	}
	if p.producer, err = newProducer(slices.Concat(config.Producer, config.producerOptions), config.MaxBufferedBytes); err != nil {
		p.kafka.Close()
		return nil, err
	}
	p.addMetrics(config.Metrics)
	return p, nil
}

func (p *Proxy) addMetrics(m *metrics.Metrics) {
	records := m.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "kanon_proxy_records_total", Help: "Records that were produced, that Kafka failed to take, and that were consumed.",
	}, []string{"outcome"})
	p.produced, p.failed, p.consumed = records.WithLabelValues("produced"), records.WithLabelValues("failed"), records.WithLabelValues("consumed")
	m.Gauge("kanon_proxy_instances", "Consumer instances on this node.", p.instances.count)
	m.Gauge("kanon_proxy_streams", "Open streams of records, in either direction.", p.openStreams.Load)
	m.Gauge("kanon_proxy_fetched_bytes", "Memory of the records that wait for their readers.", p.budget.Held)
}

func (p *Proxy) countProduced(outcomes []error) {
	written := 0
	for _, err := range outcomes {
		if err == nil {
			written++
		}
	}
	p.produced.Add(float64(written))
	p.failed.Add(float64(len(outcomes) - written))
}

// Close closes the instances as their owners would. The listener must have closed first.
func (p *Proxy) Close() {
	p.instances.close()
	p.producer.close()
	p.kafka.Close()
}

func (p *Proxy) isOwnTopic(topic string) bool {
	return slices.ContainsFunc(p.config.OwnTopics, func(pattern string) bool { return subjectname.Match(pattern, topic) })
}

// kafkasOwnTopics are written by brokers alone.
var kafkasOwnTopics = []string{"__consumer_offsets", "__transaction_state", "__share_group_state"}

// call is one request to the proxy.
type call struct {
	*httpd.Call
	*Proxy
	context context.Context
	// authenticatedAt is when a stream last checked its caller.
	authenticatedAt time.Time
}

func (p *Proxy) begin(request *httpd.Call) (*call, error) {
	c := &call{Call: request, Proxy: p, context: request.WithCaller(request.Context())}
	// Confluent's proxy takes records under any cluster ID, so its clients may have a made-up one.
	path := c.Request.URL.Path
	produces := c.Request.Method == post && (strings.HasSuffix(path, "/records") || strings.HasSuffix(path, "/records:batch"))
	if c.Var("cluster") != "" && !produces {
		return c, c.requireCluster()
	}
	return c, nil
}

// ctx ends when the client has gone, and names the caller to the registry.
func (c *call) ctx() context.Context { return c.context }

func (c *call) baseURL() string { return cmp.Or(c.config.AdvertiseURL, c.BaseURL()) }

func (c *call) user() string {
	if c.Principal == nil {
		return ""
	}
	return c.Principal.Name
}

// requireTopic refuses what the caller may not do to a topic. Whatever the rights,
// the topics that hold a registry's or Kafka's own state can only be read.
func (c *call) requireTopic(right registry.Right, topic string) error {
	if right != registry.Read && (c.isOwnTopic(topic) || slices.Contains(kafkasOwnTopics, topic)) {
		return refuse(registry.CodeForbidden, "The topic %q holds the state of the registry or of Kafka, and cannot be changed through the proxy.", topic)
	}
	return c.RequireTopic(right, topic)
}

func (c *call) mayRead(topic string) bool { return c.RequireTopic(registry.Read, topic) == nil }
