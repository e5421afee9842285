package store

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// PrepareTopic creates a compacted topic of one partition, unless it exists. It is
// replicated like the schemas topic, but any node may write to it.
func (s *Store) PrepareTopic(ctx context.Context, client *kgo.Client, name string, settings map[string]string) error {
	config := s.config
	config.Topic, config.TopicSettings = name, settings
	return newTopic(client, name).prepare(ctx, config, true)
}
