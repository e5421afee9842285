// Package registrytest starts a real registry and broker inside a test.
package registrytest

import (
	"log/slog"
	"net/url"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry/server"
)

// Server is a registry with its broker, both on free loopback ports. Its methods
// fail the test if they fail, so call them from the test's own goroutine.
type Server struct {
	// URL is the registry's, and Broker the broker's host and port.
	URL, Broker string

	t      testing.TB
	config *server.Config
	// running is nil while the server is stopped.
	running *server.Server
}

// Start returns a server that is ready, and that stops with the test. Each
// function may change the config first. Warnings go to the test's log.
func Start(t testing.TB, adjust ...func(*server.Config)) *Server {
	t.Helper()
	s := &Server{t: t, config: &server.Config{
		Listen: "127.0.0.1:0",
		Broker: server.BrokerConfig{Dir: t.TempDir(), Listen: "127.0.0.1:0"},
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}}
	for _, change := range adjust {
		change(s.config)
	}
	t.Cleanup(s.Stop)
	s.Restart()
	s.URL, s.Broker = s.running.URL(), s.running.BrokerAddr()
	// A restart must come back where clients expect it.
	if address, err := url.Parse(s.URL); err == nil {
		s.config.Listen, s.config.Broker.Listen = address.Host, s.Broker
	}
	return s
}

// Stop closes the registry and the broker, as in an outage. Their data stays.
func (s *Server) Stop() {
	s.t.Helper()
	if s.running == nil {
		return
	}
	err := s.running.Close()
	s.running = nil
	if err != nil {
		s.t.Errorf("stopping Kanon: %v", err)
	}
}

// Restart starts the server again, with the same data and on the same ports. It
// first stops a server that is running.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	running, err := server.Start(s.t.Context(), *s.config)
	if err != nil {
		s.t.Fatalf("starting Kanon: %v", err)
	}
	s.running = running
}

// CreateTopic creates a topic on the broker. The settings, which may be nil, are
// Kafka's, such as cleanup.policy. The options are for the client that asks, which
// needs credentials if the config turned access control on.
func (s *Server) CreateTopic(name string, partitions int, settings map[string]string, options ...kgo.Opt) {
	s.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(s.Broker)}, options...)...)
	if err != nil {
		s.t.Fatalf("creating topic %q: %v", name, err)
	}
	defer client.Close()
	configs := map[string]*string{}
	for setting, value := range settings {
		configs[setting] = &value
	}
	if _, err := kadm.NewClient(client).CreateTopic(s.t.Context(), int32(partitions), 1, configs, name); err != nil {
		s.t.Fatalf("creating topic %q: %v", name, err)
	}
}
