package server

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/sidestate"
	"github.com/kanon/kanon/registry/internal/usage"
)

// startUsage begins to note who fetches what, unless that is turned off.
func (s *Server) startUsage(kafka func() (*kgo.Client, error)) *usage.Service {
	config := usage.Config{
		Registry: s.registry, Store: s.store, Client: s.kafka, Kafka: kafka,
		HideTopics: s.hidesTopics, OwnTopics: s.config.ownTopics(), Logger: s.config.Logger,
	}
	if !s.config.NoUsage {
		config.Topic = sidestate.OwnTopic("_kanon_usage", s.config.Topic)
	}
	service := usage.Start(config)
	s.onClose(func() error { service.Close(); return nil })
	return service
}
