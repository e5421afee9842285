package inprocess

import (
	"context"

	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/registry"
)

// FindDependants runs a search on the registry in this process, under a caller's rights.
func FindDependants(ctx context.Context, caller registry.Caller, search dependants.Search, versions []*registry.Version) (*dependants.Report, error) {
	view := searched{caller, make(map[remote.Key]*registry.Version, len(versions))}
	asked := make([]remote.Version, len(versions))
	for i, v := range versions {
		asked[i] = remote.Version{Subject: v.Subject, Version: v.Number, ID: v.ID, GUID: v.GUID.String(), Deleted: v.Deleted}
		view.versions[asked[i].Key()] = v
	}
	search.Registry = view
	return search.Find(ctx, asked)
}

// searched is the dependants.Registry of a search for some versions.
type searched struct {
	caller   registry.Caller
	versions map[remote.Key]*registry.Version
}

func (s searched) Referrers(_ context.Context, key remote.Key) ([]remote.Key, error) {
	return keysOf(s.caller.Referrers(s.versions[key], true)), nil
}

func (s searched) AliasesByTarget(context.Context) (map[string][]string, error) {
	return s.caller.Aliases(), nil
}

func (s searched) Readers(ctx context.Context, subject string) ([]readerset.Reader, error) {
	return s.caller.Readers(ctx, subject)
}

func (s searched) Holders(ctx context.Context, id int, subject string) ([]remote.Key, error) {
	holders, err := s.caller.Holders(ctx, id, subject, true)
	return keysOf(holders), err
}

func keysOf(versions []*registry.Version) (keys []remote.Key) {
	for _, v := range versions {
		keys = append(keys, remote.Key{Subject: v.Subject, Version: v.Number})
	}
	return keys
}
