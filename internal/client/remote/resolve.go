package remote

import (
	"context"
	"fmt"
	"sync"

	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// Resolver fetches what schemas refer to, each version once, soft-deleted ones
// included. It is safe for concurrent use.
type Resolver struct {
	client  *Client
	mu      sync.Mutex
	sources map[Key]*schemas.Source
}

// NewResolver returns a resolver for the length of one command.
func NewResolver(client *Client) *Resolver {
	return &Resolver{client: client, sources: make(map[Key]*schemas.Source)}
}

// Source returns v's text with everything that it refers to.
func (r *Resolver) Source(ctx context.Context, v Version) (*schemas.Source, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.resolve(ctx, v, 0)
}

func (r *Resolver) resolve(ctx context.Context, v Version, depth int) (*schemas.Source, error) {
	source := &schemas.Source{Text: v.Schema}
	for _, reference := range v.References {
		target, err := r.fetch(ctx, v.Target(reference), depth+1)
		if err != nil {
			return nil, err
		}
		source.References = append(source.References, schemas.Reference{
			Name: reference.Name, Subject: reference.Subject, Version: reference.Version, Source: target,
		})
	}
	return source, nil
}

func (r *Resolver) fetch(ctx context.Context, key Key, depth int) (*schemas.Source, error) {
	if source, ok := r.sources[key]; ok {
		return source, nil
	}
	if limit := (schemas.Limits{}).WithDefaults().References; depth > limit {
		return nil, fmt.Errorf("the references of %v form a cycle, or a chain of more than %d", key, limit)
	}
	version, err := r.client.Version(ctx, key)
	if err != nil {
		return nil, err
	}
	source, err := r.resolve(ctx, version, depth)
	if err == nil {
		r.sources[key] = source
	}
	return source, err
}

// Parse parses a stored schema, which is exempt from the checks on new ones.
func (r *Resolver) Parse(ctx context.Context, v Version) (schemas.Schema, error) {
	source, err := r.Source(ctx, v)
	if err != nil {
		return nil, err
	}
	return formats.Parse(v.Type(), *source, schemas.ParseOptions{Lenient: true})
}
