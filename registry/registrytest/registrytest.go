// Package registrytest starts a real registry and broker inside a test.
package registrytest

import (
	"log/slog"
	"testing"

	"github.com/kanon/kanon/registry/server"
)

// Server is a registry with its broker, both on free loopback ports.
type Server struct {
	// URL is the registry's, and Broker the broker's host and port.
	URL, Broker string
}

// Start returns a server that is ready, and that stops with the test. Each
// function may change the config first. Warnings go to the test's log.
func Start(t testing.TB, adjust ...func(*server.Config)) *Server {
	t.Helper()
	config := server.Config{
		Listen: "127.0.0.1:0",
		Broker: server.BrokerConfig{Dir: t.TempDir(), Listen: "127.0.0.1:0"},
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	for _, change := range adjust {
		change(&config)
	}
	running, err := server.Start(t.Context(), config)
	if err != nil {
		t.Fatalf("starting Kanon: %v", err)
	}
	t.Cleanup(func() {
		if err := running.Close(); err != nil {
			t.Errorf("stopping Kanon: %v", err)
		}
	})
	return &Server{URL: running.URL(), Broker: running.BrokerAddr()}
}
