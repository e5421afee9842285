package server

import (
	"context"
	"sync"

	"github.com/kanon/kanon/registry/internal/readers"
	"github.com/kanon/kanon/registry/internal/ui"
	"github.com/twmb/franz-go/pkg/kgo"
)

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

func (s *Server) declareDemoReaders(declared *readers.Service) error {
	if !s.config.Demo {
		return nil
	}
	return ui.DeclareDemoReaders(context.Background(), declared.Seed)
}

// electionGroup is "" on the bundled broker, whose one node needs no election.
func (s *Server) electionGroup() string {
	if s.config.Kafka == nil {
		return ""
	}
	return s.config.group()
}
