package inprocess

import (
	"context"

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
		subject = subjectname.Beside(subject, config.Alias)
	}
	meant, err := records.ContextOfGUID(ids, subject, func(subject string, id int) (bool, error) {
		held, err := heldBy(ctx, caller, subject, id)
		return held != nil, err
	})
	id, found := ids[meant]
	if err != nil || !found {
		return anywhere, err
	}

	// The subject's own version is preferred to that of another with the same schema.
	_, plain := subjectname.Split(subject)
	own, err := heldBy(ctx, caller, subjectname.Join(meant, plain), id)
	if own != nil || err != nil {
		return own, err
	}
	return caller.ByID(ctx, id, subjectname.Join(meant, ""))
}

// heldBy returns a subject's version with an ID of its context, even a soft-deleted one, or nil.
func heldBy(ctx context.Context, caller registry.Caller, subject string, id int) (*registry.Version, error) {
	holders, err := caller.Holders(ctx, id, subjectname.Join(subjectname.Context(subject), ""), true)
	for _, v := range holders {
		if v.Subject == subject {
			return v, nil
		}
	}
	return nil, err
}
