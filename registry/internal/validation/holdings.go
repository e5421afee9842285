package validation

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/kanon/kanon/internal/client/records"
)

const (
	// heldFor is how long a subject is believed to hold a schema without asking.
	heldFor        = 30 * time.Second
	cachedHoldings = 10_000
)

// remembering is a registry that is not asked for each batch whether a subject
// holds a schema. While it is away, what it last confirmed still holds.
type remembering struct {
	records.Registry
	confirmed *lru.Cache[holding, confirmation]
}

type holding struct {
	subject string
	name    records.Name
}

type confirmation struct {
	version int
	at      time.Time
}

func remember(registry records.Registry) remembering {
	confirmed, _ := lru.New[holding, confirmation](cachedHoldings) // It fails only without a size.
	return remembering{registry, confirmed}
}

func (r remembering) VersionOf(ctx context.Context, subject string, name records.Name, deleted bool) (int, error) {
	key := holding{subject, name}
	last, known := r.confirmed.Get(key)
	if known && time.Since(last.at) < heldFor {
		return last.version, nil
	}
	version, err := r.Registry.VersionOf(ctx, subject, name, deleted)
	switch {
	case err == nil:
	case known && !errors.Is(err, records.ErrNotFound):
		version = last.version
	default:
		r.confirmed.Remove(key)
		return 0, err
	}
	r.confirmed.Add(key, confirmation{version, time.Now()})
	return version, nil
}
