// Package server wires a broker, the schemas topic and the HTTP API into a running
// registry that any Go program can embed.
package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/history"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/keyregistry"
	"github.com/kanon/kanon/registry/internal/metrics"
	"github.com/kanon/kanon/registry/internal/store"
	"github.com/kanon/kanon/registry/internal/validation"
	"github.com/kanon/kanon/serde"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Server is a running registry, bundled broker, or both.
type Server struct {
	config         Config
	security       *security
	metrics        *metrics.Metrics
	trustedProxies []netip.Prefix
	bodies         *httpd.Bodies

	broker   *broker.Broker
	registry *registry.Registry
	store    *store.Store
	// history is nil if it is turned off.
	history *history.History
	keys    *keyregistry.Registry
	// kafka connects to whichever broker holds the topic.
	kafka []kgo.Opt
	// hidesTopics keeps the web pages from lending that connection to strangers.
	hidesTopics bool

	url, proxyURL, brokerAddr string
	failed                    chan error
	// closers undo the steps of starting, and run in reverse.
	closers []func() error
	closing sync.Once
}

// Start recovers the log, replays it, and only then opens the listeners. ctx
// bounds the start; Close ends the server.
func Start(ctx context.Context, config Config) (*Server, error) {
	return start(config, func(s *Server) error {
		if config.Kafka != nil {
			return s.startNode(ctx)
		}
		return s.startBundled(ctx)
	})
}

// StartBroker runs config's broker alone, under config's Security. The schemas
// topic is then an ordinary one. Topics can ask for validation only if there is a
// client of some registry to validate against.
func StartBroker(config Config, client *serde.Client) (*Server, error) {
	return start(config, func(s *Server) error {
		var validator broker.Validator
		if client != nil {
			validator = validation.Remote(client, s.config.Logger)
		}
		if err := s.openBroker(broker.Config{Validator: validator}); err != nil {
			return err
		}
		return s.serveKafka()
	})
}

func start(config Config, steps func(*Server) error) (_ *Server, err error) {
	s := &Server{config: config.withDefaults(), metrics: metrics.New(), failed: make(chan error, 3)}
	s.bodies = httpd.NewBodies(s.config.MaxRequestBytes, s.config.MaxRequestMemory)
	if s.trustedProxies, err = s.config.checkProxySettings(); err != nil {
		return nil, err
	}
	if s.security, err = newSecurity(&s.config); err != nil {
		return nil, err
	}
	s.security.export(s.metrics)
	s.onClose(s.security.watch())
	if err := steps(s); err != nil {
		_ = s.Close() // The first error is the one to tell.
		return nil, err
	}
	return s, nil
}

func (s *Server) startBundled(ctx context.Context) error {
	s.registry = registry.New(s.config.Registry)
	if err := s.openBroker(broker.Config{ProtectedTopics: s.config.ownTopics(), Validator: validation.Local(s.registry, s.config.Logger)}); err != nil {
		return err
	}
	s.kafka = inProcess(s.broker)
	if err := s.replay(ctx, store.Config{}); err != nil {
		return err
	}
	if err := s.loadDemo(ctx); err != nil {
		return err
	}
	if err := s.serveKafka(); err != nil {
		return err
	}
	listener, err := s.listenHTTP()
	if err != nil {
		return err
	}
	return s.serveRegistry(listener)
}

// startNode takes its port first, as the election makes its address known. No
// connection is accepted before the replay has ended.
func (s *Server) startNode(ctx context.Context) error {
	if s.config.Demo {
		return errors.New("the demo needs the bundled broker, so that it adds nothing to an existing cluster")
	}
	listener, err := s.listenHTTP()
	if err != nil {
		return err
	}
	s.hidesTopics = s.security.authority == nil && !isLoopback(listener)
	kafka := s.config.Kafka
	s.registry, s.kafka = registry.New(s.config.Registry), kafka.Client
	err = s.replay(ctx, store.Config{
		ReplicationFactor: kafka.ReplicationFactor,
		Election: &store.Election{
			Group: s.config.group(), URL: s.advertisedURL(), Eligible: !kafka.NeverLead, Unfenced: kafka.Unfenced,
			SessionTimeout: kafka.SessionTimeout, HeartbeatInterval: kafka.HeartbeatInterval,
		},
	})
	if err != nil {
		return err
	}
	return s.serveRegistry(listener)
}

func (s *Server) advertisedURL() string {
	if s.config.Kafka == nil {
		return s.url
	}
	return cmp.Or(s.config.Kafka.AdvertiseURL, s.url)
}

func (s *Server) openBroker(config broker.Config) (err error) {
	config.Dir, config.Advertise, config.Settings = s.config.Broker.Dir, s.config.Broker.Advertise, s.config.Broker.Settings
	config.Access, config.Logger = s.security.authority.KafkaAccess(), s.config.Logger
	if s.broker, err = broker.Open(config); err == nil {
		s.onClose(s.broker.Close)
	}
	return err
}

func (s *Server) replay(ctx context.Context, config store.Config) (err error) {
	config.Client, config.Topic, config.TopicSettings = s.kafka, s.config.Topic, s.config.TopicSettings
	config.WriteTimeout, config.Logger = s.config.WriteTimeout, s.config.Logger
	if s.broker != nil {
		config.WriteFailure = s.broker.WriteFailure
	}
	if err := s.watchHistory(&config); err != nil {
		return err
	}
	if s.store, err = store.Open(ctx, config, s.registry); err != nil {
		return err
	}
	s.registry.Start(s.registryLog())
	s.onClose(func() error {
		s.registry.Stop()
		return s.store.Close()
	})
	s.startHistory()
	return s.openKeys(ctx)
}

func (s *Server) serveKafka() error {
	listener, err := s.listen("Kafka", s.config.Broker.Listen)
	if err != nil {
		return err
	}
	s.brokerAddr = cmp.Or(s.config.Broker.Advertise, reachableAddr(listener))
	s.security.warnUnlessCertified(s.brokerAddr)
	go s.run(func() error { return s.broker.Serve(listener) })
	return nil
}

// run reports a listener that stops without being closed.
func (s *Server) run(serve func() error) {
	if err := serve(); err != nil && !errors.Is(err, net.ErrClosed) {
		s.failed <- err
	}
}

func (s *Server) onClose(undo func() error) { s.closers = append(s.closers, undo) }

// URL is the registry's base URL, or "" for a broker alone.
func (s *Server) URL() string { return s.url }

// BrokerAddr is the bundled broker's host and port, or "" without one.
func (s *Server) BrokerAddr() string { return s.brokerAddr }

// Failed delivers an error if a listener stops by itself.
func (s *Server) Failed() <-chan error { return s.failed }

// Reload reads the certificates, passwords and rights again now, and the OIDC
// issuers' keys at their next use. What cannot be read is logged, and stays as it was.
func (s *Server) Reload() {
	s.security.reload()
	s.security.authority.RenewKeys()
}

// Close hands over leadership, lets running requests finish, and stops.
func (s *Server) Close() (err error) {
	s.closing.Do(func() {
		for _, undo := range slices.Backward(s.closers) {
			err = errors.Join(err, undo())
		}
	})
	return err
}

// Dump hands the committed records of a schemas topic to each, in order and up to
// its present end. It writes and creates nothing.
func Dump(ctx context.Context, client []kgo.Opt, topic string, each func([]registry.Record)) error {
	return store.Dump(ctx, client, topic, each)
}
