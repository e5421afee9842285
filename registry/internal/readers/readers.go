// Package readers keeps the declared readers in a compacted topic, and serves their
// routes. Whoever may read a subject may declare a reader of it. The declaration then
// belongs to that principal, and only the subject's admin can also remove it.
package readers

import (
	"context"
	"log/slog"
	"sync"

	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/store"
)

// Service holds the applied declarations.
type Service struct {
	registry *registry.Registry
	log      *store.Side
	logger   *slog.Logger

	mu  sync.RWMutex
	set readerset.Set
}

// New returns a service that the registry asks in its checks. The topic is read when
// it is first needed, and created by the first declaration.
func New(schemas *registry.Registry, log *store.Store, topic string, logger *slog.Logger) *Service {
	s := &Service{registry: schemas, logger: logger}
	s.log = log.Side(store.SideConfig{Topic: topic, Apply: s.apply})
	schemas.UseReaders(s.of)
	return s
}

func (s *Service) apply(records []registry.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range records {
		if err := s.set.Apply(record.Key, record.Value); err != nil {
			s.logger.Warn("skipped a record of the readers topic", "offset", record.Offset, "reason", err)
		}
	}
}

// of catches up first, so that no node overlooks a declaration that another has taken.
// Where Kafka keeps the nodes from the topic, nobody can declare, so there are none.
func (s *Service) of(ctx context.Context, subject string) ([]readerset.Reader, error) {
	err := s.log.CatchUp(ctx)
	if err != nil && !s.log.Denied(ctx) {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.set.Of(subject), nil
}

// write stores the records that decide returns, and reports whether there were any.
func (s *Service) write(ctx context.Context, decide func(*readerset.Set) ([]registry.Record, error)) (changed bool, err error) {
	err = s.log.Write(ctx, func() ([]registry.Record, error) {
		s.mu.RLock()
		defer s.mu.RUnlock()
		records, err := decide(&s.set)
		changed = len(records) > 0
		return records, err
	})
	return changed && err == nil, err
}
