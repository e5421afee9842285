package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/keyregistry"
	"github.com/kanon/kanon/registry/internal/proxy"
	"github.com/kanon/kanon/serde"
)

// The defaults of ProxyConfig.
const (
	DefaultProxyListen        = "127.0.0.1:8082"
	DefaultProxyInstances     = 1000
	DefaultProxyStreams       = 1000
	DefaultProxyBufferedBytes = 128 << 20
)

// ProxyConfig describes the REST Proxy. A zero field means its default.
type ProxyConfig struct {
	// Listen is its host and port. Port 0 picks a free one.
	Listen string
	// AdvertiseURL starts the base_uri of consumer instances, and every link. Behind a
	// load balancer it must name this node. By default it is the host of each request.
	AdvertiseURL string
	// Properties are settings of Confluent's kafka-rest.properties, other than
	// those for the listener and for connecting to Kafka and the registry.
	Properties map[string]string
	// Producer and Consumer, if set, replace Kafka.Client for writing and for reading records.
	Producer, Consumer []kgo.Opt

	// MaxInstances bounds the consumer instances, and MaxStreams the open streams of records.
	MaxInstances, MaxStreams int
	// MaxBufferedBytes bounds the records that wait for Kafka, and apart from
	// them, those that wait for their readers.
	MaxBufferedBytes int64
}

// StartProxy runs the REST Proxy alone, on config's Kafka and under its Security.
// Without a client of a registry, it takes only the formats that have no schema.
// It writes to neither Topic nor Keys.Topic, which should name that registry's topics,
// and its encryption rules reach only the KMS keys that Keys.AllowedKMS lists.
func StartProxy(config Config, client *serde.Client) (*Server, error) {
	if config.Kafka == nil {
		return nil, errors.New("the proxy alone needs a Kafka cluster")
	}
	config.Proxy = cmp.Or(config.Proxy, new(ProxyConfig))
	return start(config, func(s *Server) error {
		var registry proxy.Config
		if client != nil {
			registry.Registry = func() (*serde.Client, error) { return client, nil }
		}
		return s.serveProxy(registry)
	})
}

// ProxyURL is the REST Proxy's base URL, or "" without one.
func (s *Server) ProxyURL() string { return s.proxyURL }

// serveProxyOf adds the proxy, if there is to be one, to the registry that api serves.
// The proxy calls those routes as its own callers, so their rights, the audit and
// the way to the leader are those of any client.
func (s *Server) serveProxyOf(api *httpd.Handler) error {
	if s.config.Proxy == nil {
		return nil
	}
	return s.serveProxy(proxy.Config{RegistryKnowsCaller: true, Registry: func() (*serde.Client, error) {
		return serde.NewClient("http://localhost", serde.Transport(api),
			serde.LatestTTL(time.Second), serde.NotFoundTTL(0), serde.Limits(s.config.Registry.Limits))
	}})
}

// serveProxy completes a config that says how to reach the registry, and opens the listener.
func (s *Server) serveProxy(config proxy.Config) error {
	given := s.config.Proxy
	settings, unused, err := proxy.ReadSettings(given.Properties)
	if err != nil {
		return fmt.Errorf("among the proxy's settings, %w", err)
	}
	if len(unused) > 0 {
		s.config.Logger.Warn("these settings of the proxy have no effect", "settings", strings.Join(unused, ", "))
	}
	advertised, err := url.Parse(given.AdvertiseURL)
	if err != nil || given.AdvertiseURL != "" && (advertised.Host == "" || advertised.Scheme != "http" && advertised.Scheme != "https") {
		return fmt.Errorf("the proxy's advertised URL must look like http://HOST:PORT, not %q", given.AdvertiseURL)
	}
	config.Settings, config.AdvertiseURL = settings, strings.TrimSuffix(given.AdvertiseURL, "/")
	config.OwnTopics, config.ElectionGroup = s.config.ownTopics(), s.config.group()
	config.MaxInstances, config.MaxStreams = cmp.Or(given.MaxInstances, DefaultProxyInstances), cmp.Or(given.MaxStreams, DefaultProxyStreams)
	config.MaxBufferedBytes = cmp.Or(given.MaxBufferedBytes, DefaultProxyBufferedBytes)
	config.Auth, config.Metrics, config.Logger = s.security.authority, s.metrics, s.config.Logger
	s.connectProxy(&config)
	if config.KMSDrivers, err = keyregistry.Restrict(s.config.Keys.Drivers, s.config.Keys.AllowedKMS); err != nil {
		return err
	}

	running, err := proxy.New(config)
	if err != nil {
		return err
	}
	s.onClose(func() error { running.Close(); return nil })
	listener, proxyURL, err := s.listenWeb("the REST Proxy", cmp.Or(given.Listen, DefaultProxyListen))
	if err != nil {
		return err
	}
	s.proxyURL = proxyURL
	rules := s.httpConfig(listener)
	rules.AllowedHosts = append(rules.AllowedHosts, advertised.Hostname())
	handler := httpd.New(rules)
	running.Mount(handler)
	s.serveHandler(listener, handler)
	return nil
}

// connectProxy gives the proxy its ways to Kafka. On the bundled broker they stay
// in the process, but lack the registry's own right to change its topics.
func (s *Server) connectProxy(config *proxy.Config) {
	if s.config.Kafka == nil {
		config.Consumer = func(user string) []kgo.Opt {
			return []kgo.Opt{kgo.SeedBrokers(s.brokerAddr), kgo.Dialer(s.broker.DialFor(user))}
		}
		config.Admin, config.Producer = config.Consumer("proxy"), config.Consumer("proxy")
		return
	}
	orShared := func(own []kgo.Opt) []kgo.Opt {
		if own == nil {
			return s.config.Kafka.Client
		}
		return own
	}
	config.Admin, config.Producer = s.config.Kafka.Client, orShared(s.config.Proxy.Producer)
	config.Consumer = func(string) []kgo.Opt { return orShared(s.config.Proxy.Consumer) }
}
