package remote

import (
	"context"
	"sync"

	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/format/references"
	"github.com/kanon/kanon/schemas"
)

// Resolver fetches what schemas refer to, each version once, soft-deleted ones
// included. It is safe for concurrent use.
type Resolver struct {
	client  *Client
	mu      sync.Mutex
	fetched map[Key]Version
}

// NewResolver returns a resolver for the length of one command.
func NewResolver(client *Client) *Resolver {
	return &Resolver{client: client, fetched: make(map[Key]Version)}
}

// Source returns v's text with everything that it refers to.
func (r *Resolver) Source(ctx context.Context, v Version) (*schemas.Source, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v.Subject = r.client.Name(v.Subject)
	return v.Source(func(key Key) (Version, error) {
		if known, ok := r.fetched[key]; ok {
			return known, nil
		}
		target, err := r.client.Version(ctx, Key{r.client.Spell(key.Subject), key.Version})
		if err == nil {
			r.fetched[key] = target
		}
		return target, err
	})
}

// Source returns v's text with everything that it refers to, as fetch gives it.
func (v Version) Source(fetch func(Key) (Version, error)) (*schemas.Source, error) {
	source, err := references.Resolve(v.unresolved(), 0, func(subject string, number int) (references.Schema, error) {
		target, err := fetch(Key{subject, number})
		return target.unresolved(), err
	})
	return &source, err
}

func (v Version) unresolved() references.Schema {
	return references.Schema{Subject: v.Subject, Version: v.Version, Text: v.Schema, References: v.References}
}

// Parse parses a stored schema, which is exempt from the checks on new ones.
func (r *Resolver) Parse(ctx context.Context, v Version) (schemas.Schema, error) {
	source, err := r.Source(ctx, v)
	if err != nil {
		return nil, err
	}
	return formats.Parse(v.Type(), *source, schemas.ParseOptions{Lenient: true})
}

// SameSchema reports whether two versions have one schema, even if each registry
// has printed it in its own way. Both are read with v's references, from fetch.
func (v Version) SameSchema(other Version, fetch func(Key) (Version, error)) bool {
	if v.Type() != other.Type() || v.Schema == other.Schema {
		return v.Type() == other.Type()
	}
	source, err := v.Source(fetch)
	if err != nil {
		return false
	}
	options := schemas.ParseOptions{Lenient: true}
	a, errA := formats.Parse(v.Type(), *source, options)
	b, errB := formats.Parse(v.Type(), schemas.Source{Text: other.Schema, References: source.References}, options)
	return errA == nil && errB == nil && a.Canonical() == b.Canonical()
}
