package store

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// PrepareTopic creates a compacted topic of one partition, unless it exists. It is
// replicated like the schemas topic, but any node may write to it. If the cluster's
// policy refuses the settings in tuning, the topic is created without them.
func (s *Store) PrepareTopic(ctx context.Context, client *kgo.Client, name string, tuning map[string]string) error {
	config := s.config.forOwnTopic(name)
	config.tuning = tuning
	return newTopic(client, name).prepare(ctx, config, true)
}
