package validation

import (
	"context"
	"errors"
	"net/http"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
)

// cachedSchemas bounds the schemas whose compiled codecs are kept.
const cachedSchemas = 1000

// Local validates against the registry in this process, as it is at each batch.
func Local(r *registry.Registry) broker.Validator {
	parsed, _ := lru.New[*registry.Content, schemas.Schema](cachedSchemas) // It fails only without a size.
	return validator{local{r.For(nil), parsed}}
}

type local struct {
	registry registry.Caller
	parsed   *lru.Cache[*registry.Content, schemas.Schema]
}

func (l local) schema(ctx context.Context, n name) (schemas.Schema, error) {
	var v *registry.Version
	var err error
	if guid, byGUID := registry.ParseGUID(n.guid); byGUID {
		v, err = l.registry.ByGUID(ctx, guid)
	} else {
		v, err = l.registry.ByID(ctx, n.id, "")
	}
	if notFound(err) {
		return nil, unknown(n)
	} else if err != nil {
		return nil, unavailable(err)
	}
	schema, known := l.parsed.Get(v.Content)
	if !known {
		if schema, err = l.registry.Parse(v); err != nil {
			return nil, err
		}
		l.parsed.Add(v.Content, schema)
	}
	return schema, nil
}

func (l local) holds(ctx context.Context, subject string, n name) (bool, error) {
	// A record name must not reach into a context, whose IDs mean other schemas.
	if subjectname.Context(subject) != subjectname.DefaultContext {
		return false, nil
	}
	versions, err := l.registry.Versions(ctx, subject, false)
	if err != nil && !notFound(err) {
		return false, unavailable(err)
	}
	guid, byGUID := registry.ParseGUID(n.guid)
	return slices.ContainsFunc(versions, func(v *registry.Version) bool {
		if byGUID {
			return !v.Deleted && v.GUID == guid
		}
		return !v.Deleted && v.ID == n.id && subjectname.Context(v.Subject) == subjectname.DefaultContext
	}), nil
}

func notFound(err error) bool {
	refusal, ok := errors.AsType[*registry.Error](err)
	return ok && refusal.Code/100 == http.StatusNotFound
}
