package validation

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
	"github.com/twmb/franz-go/pkg/sr"
)

const (
	// heldFor is how long a subject is believed to hold a schema without asking.
	heldFor        = 30 * time.Second
	cachedHoldings = 10_000
)

// Remote validates against any registry with Confluent's API. While that is
// away, what it last confirmed still passes.
func Remote(client *serde.Client) broker.Validator {
	confirmed, _ := lru.New[holding, time.Time](cachedHoldings) // It fails only without a size.
	return validator{remote{client, confirmed}}
}

type remote struct {
	client    *serde.Client
	confirmed *lru.Cache[holding, time.Time]
}

type holding struct {
	subject string
	name    name
}

func (r remote) schema(ctx context.Context, n name) (schemas.Schema, error) {
	registered, err := r.client.SchemaOf(ctx, serde.Frame{ID: n.id, GUID: n.guid}, "")
	if errors.Is(err, serde.ErrNotFound) {
		return nil, unknown(n)
	} else if err != nil {
		return nil, unavailable(err)
	}
	format, err := formats.For(registered.Type)
	if err != nil {
		return nil, err
	}
	return registered.Parse(format)
}

func (r remote) holds(ctx context.Context, subject string, n name) (bool, error) {
	key := holding{subject, n}
	since, known := r.confirmed.Get(key)
	if known && time.Since(since) < heldFor {
		return true, nil
	}
	subjects, err := r.subjects(ctx, n)
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	away := err != nil && (!refused || refusal.StatusCode != http.StatusNotFound)
	if slices.Contains(subjects, subject) || away && known {
		r.confirmed.Add(key, time.Now())
		return true, nil
	}
	if r.confirmed.Remove(key); away {
		return false, unavailable(err)
	}
	return false, nil
}

func (r remote) subjects(ctx context.Context, n name) ([]string, error) {
	if n.guid != "" {
		ids, err := r.client.SR().SchemaIDsByGUID(ctx, n.guid)
		i := slices.IndexFunc(ids, func(id sr.ContextID) bool { return id.Context == subjectname.DefaultContext })
		if i < 0 {
			return nil, err
		}
		n.id = ids[i].ID
	}
	return r.client.SR().SubjectsByID(ctx, n.id)
}
