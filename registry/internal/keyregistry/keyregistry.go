// Package keyregistry serves Confluent's /dek-registry: the key-encryption keys
// (KEKs) and the wrapped data keys (DEKs) of encryption rules. Like the schema
// registry it is a state machine over a compacted topic. A write is decided
// against the state, appended, read back, applied and only then answered.
//
// Rights on a data key are the rights on its subject. A KEK belongs to no
// subject: whoever may write to some subject may create a plain one, as a
// producer does at first use, and every other change needs an admin of all
// subjects.
package keyregistry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/store"
	"github.com/kanon/kanon/serde/rules/kms"
)

// DefaultMaxKeys is Confluent's limit.
const DefaultMaxKeys = 20000

// Config is what a key registry needs.
type Config struct {
	// Store holds the schemas topic, whose leader also writes Topic.
	Store *store.Store
	Topic string
	// Schemas says which subject an alias stands for, and what mode it is in.
	Schemas *registry.Registry
	// MaxKeys bounds the KEKs, and apart from them the data keys.
	MaxKeys int
	// Drivers serve shared KEKs, but only those whose KMS key AllowedKMS covers.
	Drivers    []kms.Driver
	AllowedKMS []string
	Logger     *slog.Logger
}

// Registry holds the applied keys.
type Registry struct {
	config  Config
	wrapper encryption.Wrapper
	log     *store.Side

	mu   sync.RWMutex
	keys *keyset.Set
}

// New returns a registry that reads its topic when it is first needed, and
// creates it with the first write.
func New(config Config) (*Registry, error) {
	config.MaxKeys = cmp.Or(config.MaxKeys, DefaultMaxKeys)
	drivers, err := Restrict(config.Drivers, config.AllowedKMS)
	if err != nil {
		return nil, err
	}
	r := &Registry{config: config, wrapper: encryption.Wrapper{Drivers: drivers}, keys: keyset.NewSet()}
	r.log = config.Store.Side(store.SideConfig{Topic: config.Topic, Apply: r.apply, UnusedKey: []byte(keyset.UnusedKey)})
	return r, nil
}

// Replay reads the topic now, so that its keys are served even if Kafka goes away.
func (r *Registry) Replay(ctx context.Context) error { return r.log.Ready(ctx) }

// apply makes committed records visible together.
func (r *Registry) apply(records []registry.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range records {
		err := r.keys.Apply(keyset.Record{Key: record.Key, Value: record.Value, Timestamp: record.Timestamp})
		if err != nil {
			r.config.Logger.Warn("skipped a record of the keys topic", "offset", record.Offset, "reason", err)
		}
	}
}

func logRecords(records []keyset.Record) []registry.Record {
	converted := make([]registry.Record, len(records))
	for i, record := range records {
		converted[i] = registry.Record{Key: record.Key, Value: record.Value, Timestamp: record.Timestamp}
	}
	return converted
}

// view runs a read on the applied keys.
func view[T any](r *Registry, read func(*keyset.Set) (T, error)) (T, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return read(r.keys)
}

// find is view for one key, which it seeks again after catching up if it is
// missing. A consumer skips a record whose key does not exist, so it is not told
// that by a node that may be behind.
func find[T any](ctx context.Context, r *Registry, read func(*keyset.Set) (T, error)) (result T, err error) {
	if err := r.log.Ready(ctx); err != nil {
		return result, err
	}
	result, err = view(r, read)
	if refusal, ok := errors.AsType[*registry.Error](err); ok && refusal.Code == keyset.CodeNotFound {
		return freshest(ctx, r, read)
	}
	return result, err
}

// freshest is view after catching up. Lists use it, since tools copy keys by them.
func freshest[T any](ctx context.Context, r *Registry, read func(*keyset.Set) (T, error)) (result T, err error) {
	if err := r.log.CatchUp(ctx); err != nil {
		return result, err
	}
	return view(r, read)
}

// decision says which records a write needs. It may run more than once, and must
// not wait for a KMS.
type decision func(*keyset.Set) ([]keyset.Record, error)

// write runs a decision on the leader, and audits it if it changed anything.
func (c *call) write(decide decision, auditDetails ...any) error {
	changed := false
	err := c.log.Write(c.Context(), func() ([]registry.Record, error) {
		records, err := view(c.Registry, decide)
		changed = len(records) > 0
		return logRecords(records), err
	})
	if err == nil && changed {
		c.Audit(auth.Changed, auditDetails...)
	}
	return err
}

func (r *Registry) requireRoom(count int, kind string) error {
	if count > r.config.MaxKeys {
		return httpd.Errorf(keyset.CodeTooMany, "The registry may hold at most %d %s, soft-deleted ones included (max-keys).", r.config.MaxKeys, kind)
	}
	return nil
}
