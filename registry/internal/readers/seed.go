package readers

import (
	"context"
	"time"

	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/registry"
)

// Seed declares a reader of the demo, unless one of its name exists.
func (s *Service) Seed(ctx context.Context, reader readerset.Reader) error {
	reader.DeclaredAt = time.Now().UTC().Truncate(time.Second)
	_, err := s.write(ctx, func(set *readerset.Set) ([]registry.Record, error) {
		if _, heldBytes := set.Get(reader.Key); heldBytes > 0 {
			return nil, nil
		}
		return []registry.Record{{Key: reader.RecordKey(), Value: reader.RecordValue()}}, nil
	})
	return err
}
