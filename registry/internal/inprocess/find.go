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

	// A GUID is the same in every context, but what its references mean is not. The
	// hinted subject, or the one that it is an alias of, decides. A plain one is sought in all contexts.
	if config, err := caller.Config(hint); err == nil && config.Alias != "" && hint != "" {
		hint = subjectname.In(subjectname.Context(hint), config.Alias)
	}
	hinted, subject := subjectname.Split(subjectname.Clean(hint))
	best := anywhere
	for _, v := range caller.IDsOf(guid) {
		context := subjectname.Context(v.Subject)
		if context != hinted && hinted != subjectname.DefaultContext {
			continue
		}
		holders, err := caller.Holders(ctx, v.ID, subjectname.Join(context, ""), true)
		if err != nil {
			return nil, err
		}
		for _, holder := range holders {
			if holder.Subject == subjectname.Join(context, subject) {
				return holder, nil
			}
		}
		// Where no such subject has the schema, the hinted context comes before the others.
		if context == hinted && subjectname.Context(best.Subject) != hinted {
			best = holders[0]
		}
	}
	return best, nil
}
