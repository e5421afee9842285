package migrate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
)

// memory is the target's settings as the last run left them. When source and
// target differ, it tells which of the two has changed since. It maps a digest of
// each setting that is set to a digest of its value, and is nil before the first run.
//
// A Kanon target keeps it as the metadata of a config in Kanon's own context,
// which is no part of a backup. Other targets have none.
type memory map[string]string

const (
	memoryPrefix = ":" + kanonapi.OwnContext + ":migrated"
	memoryKey    = "defaultMetadata"
	// targetsOwn marks a setting that was kept. It equals no digest.
	targetsOwn = "own"
	// digestBytes keeps 40,000 settings within a Kafka record of 1 MB.
	digestBytes = 6
)

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:digestBytes])
}

func (m memory) holds(s setting, value string) bool {
	remembered, isSet := m[digest(s.String())]
	return remembered == digest(value) || !isSet && value == unset
}

func (m *migration) loadMemory(ctx context.Context) (memory, error) {
	if !m.target.isKanon {
		return nil, nil
	}
	config, err := m.To.Config(ctx, m.memoryScope())
	if remote.Status(err) != 0 || config == nil {
		return nil, nil
	}
	return config.Properties(memoryKey), err
}

// memoryScope keeps the memories of different contexts of the target apart, as
// each may have been filled from another source.
func (m *migration) memoryScope() string {
	return memoryPrefix + cmp.Or(m.To.Context(), m.From.Context())
}

// saveMemory stores the target's settings as they were last read. Should the
// target refuse, the next run takes every difference for the target's own.
func (m *migration) saveMemory(ctx context.Context) error {
	next := memory{}
	for _, s := range m.settings() {
		if m.plan.keep[s] {
			next[digest(s.String())] = targetsOwn
		} else if value := m.target.value(s); value != unset {
			next[digest(s.String())] = digest(value)
		}
	}
	if !m.target.isKanon || m.earlier != nil && maps.Equal(next, m.earlier) {
		return nil
	}
	m.earlier = next
	err := m.To.SetConfig(ctx, m.memoryScope(), remote.Config{memoryKey: remote.Metadata(next)})
	if status := remote.Status(err); status >= http.StatusBadRequest && status < http.StatusInternalServerError {
		return nil
	}
	return err
}
