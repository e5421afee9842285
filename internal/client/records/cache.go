package records

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

// Forever is the lifetime of an answer that cannot change.
const Forever = 100 * 365 * 24 * time.Hour

// Cache holds a bounded number of answers, and makes one fetch for all callers
// that miss the same key. Failures are kept apart, so that a stream of unknown
// IDs evicts nothing useful.
type Cache[V any] struct {
	answers    *lru.Cache[string, expiring[V]]
	failures   *lru.Cache[string, expiring[error]]
	failureTTL time.Duration
	flights    singleflight.Group
}

type expiring[V any] struct {
	value V
	until time.Time
}

// NewCache returns an empty cache.
func NewCache[V any](config Config) *Cache[V] {
	// These fail only on a size below 1.
	answers, _ := lru.New[string, expiring[V]](config.CacheSize)
	failures, _ := lru.New[string, expiring[error]](config.CacheSize)
	return &Cache[V]{answers: answers, failures: failures, failureTTL: config.NotFoundTTL}
}

// Load returns the answer for key, which fetch gives if none is kept. The fetch
// outlives a caller that gives up, for the sake of the others and of the next.
func (c *Cache[V]) Load(ctx context.Context, key string, ttl time.Duration, fetch func(context.Context) (V, error)) (V, error) {
	var zero V
	if value, ok, err := c.kept(key); ok {
		return value, err
	}
	if ctx.Err() != nil {
		return zero, abandoned(ctx)
	}
	flight := c.flights.DoChan(key, func() (any, error) {
		if value, ok, err := c.kept(key); ok {
			return value, err
		}
		value, err := fetch(context.WithoutCancel(ctx))
		switch {
		case err == nil && ttl > 0:
			c.answers.Add(key, expiring[V]{value, time.Now().Add(ttl)})
		case err != nil && !Transient(err):
			c.failures.Add(key, expiring[error]{err, time.Now().Add(c.failureTTL)})
		}
		return value, err
	})
	select {
	case result := <-flight:
		value, _ := result.Val.(V) // A nil interface stays the zero value.
		return value, result.Err
	case <-ctx.Done():
		return zero, abandoned(ctx)
	}
}

// Keep stores an answer that cannot change, in place of any failure.
func (c *Cache[V]) Keep(key string, value V) {
	c.answers.Add(key, expiring[V]{value, time.Now().Add(Forever)})
}

func (c *Cache[V]) kept(key string) (value V, ok bool, err error) {
	if answer, ok := c.answers.Get(key); ok && time.Until(answer.until) > 0 {
		return answer.value, true, nil
	}
	if failure, ok := c.failures.Get(key); ok && time.Until(failure.until) > 0 {
		return value, true, failure.value
	}
	return value, false, nil
}
