package server

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/kanon/kanon/registry/internal/ui"
	"github.com/twmb/franz-go/pkg/kgo"
)

// withPages serves the web pages beside the API, and sends a browser to them.
func (s *Server) withPages(api http.Handler) http.Handler {
	pages := ui.New(ui.Config{
		Registry: s.registry, Auth: s.security.authority, API: api, Kafka: s.lazyKafkaClient(),
		HideTopics: s.hidesTopics, SchemasTopic: s.config.Topic, BrokerAddr: s.brokerAddr, MaxBodyBytes: s.config.MaxRequestBytes,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, ui.Home):
			pages.ServeHTTP(w, r)
		case path+"/" == ui.Home || path == "/" && navigates(r):
			http.Redirect(w, r, ui.Home, http.StatusFound)
		default:
			api.ServeHTTP(w, r)
		}
	})
}

// navigates tells a browser from an API client. Java's default Accept header also
// starts with text/html, but it goes on with image/gif.
func navigates(r *http.Request) bool {
	accept := r.Header.Get("Accept")
	return r.Method == http.MethodGet && strings.HasPrefix(accept, "text/html") && !strings.Contains(accept, "image/gif")
}

// lazyKafkaClient connects only once a page needs it.
func (s *Server) lazyKafkaClient() func() (*kgo.Client, error) {
	ctx, cancel := context.WithCancel(context.Background())
	s.onClose(func() error { cancel(); return nil })
	return sync.OnceValues(func() (*kgo.Client, error) {
		client, err := kgo.NewClient(s.kafka...)
		if err == nil {
			context.AfterFunc(ctx, client.Close)
		}
		return client, err
	})
}

func (s *Server) loadDemo(ctx context.Context) error {
	if !s.config.Demo {
		return nil
	}
	client, err := kgo.NewClient(s.kafka...)
	if err != nil {
		return err
	}
	defer client.Close()
	return ui.LoadDemo(ctx, s.registry.For(nil), client)
}
