package inprocess

import (
	"context"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/registry"
)

// Find returns the version that a record names by ID or GUID. The hint is the record's
// subject or context, as for [registry.Caller.ByID].
func Find(ctx context.Context, caller registry.Caller, name records.Name, hint string) (*registry.Version, error) {
	guid, isGUID := registry.ParseGUID(name.GUID)
	if !isGUID {
		return caller.ByID(ctx, name.ID, hint)
	}
	anywhere, err := caller.ByGUID(ctx, guid)
	if err != nil {
		return nil, err
	}
	ids := map[string]int{}
	for _, v := range caller.IDsOf(guid) {
		ids[subjectname.Context(v.Subject)] = v.ID
	}
	subject := subjectname.Clean(hint)
	config, err := caller.Config(subject)
	if err == nil && config.Alias != "" && subject != "" {
		subject = subjectname.In(subjectname.Context(subject), config.Alias)
	}
	meant, err := records.ContextOfGUID(ids, subject, func(subject string, id int) (bool, error) {
		holders, err := caller.Holders(ctx, id, subjectname.Join(subjectname.Context(subject), ""), true)
		return slices.ContainsFunc(holders, func(v *registry.Version) bool { return v.Subject == subject }), err
	})
	id, found := ids[meant]
	if err != nil || !found {
		return anywhere, err
	}

	// The subject's own version is preferred to that of another with the same schema.
	holders, err := caller.Holders(ctx, id, subjectname.Join(meant, ""), true)
	if err != nil {
		return nil, err
	}
	_, plain := subjectname.Split(subject)
	own := slices.IndexFunc(holders, func(v *registry.Version) bool { return v.Subject == subjectname.Join(meant, plain) })
	if own >= 0 {
		return holders[own], nil
	}
	return caller.ByID(ctx, id, subjectname.Join(meant, ""))
}
