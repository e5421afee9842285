package remote

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas/contract"
)

// Referrers lists the versions of any context that refer directly to one, whose subject
// is qualified. It includes the soft-deleted ones if the registry tells of them.
func (c *Client) Referrers(ctx context.Context, key Key) ([]Key, error) {
	var ids []int
	path := Key{c.Spell(key.Subject), key.Version}.path() + "/referencedby"
	err := c.get(ctx, path, url.Values{"deleted": {"true"}, "limit": {strconv.Itoa(everything)}}, &ids)
	if err != nil || len(ids) == 0 {
		return nil, UnlessAbsent(err)
	}
	// The answer has only IDs, and does not say in which context each is meant.
	contexts, err := c.Contexts(ctx)
	if unlessForeign(err) != nil {
		return nil, err
	}
	own := subjectname.Context(key.Subject)
	if !slices.Contains(contexts, own) {
		contexts = append(contexts, own)
	}
	slices.Sort(ids)
	var referrers []Key
	for _, id := range slices.Compact(ids) {
		for _, context := range contexts {
			found, err := c.referrersWithID(ctx, key, ContextID{context, id})
			// Elsewhere, the number may belong to a schema that the caller may not read.
			if err != nil && (context == own || Status(err) != http.StatusForbidden) {
				return nil, err
			}
			referrers = append(referrers, found...)
		}
	}
	return referrers, nil
}

func (c *Client) referrersWithID(ctx context.Context, key Key, id ContextID) (referrers []Key, _ error) {
	holders, err := c.Holders(ctx, id.ID, subjectname.Join(id.Context, ""))
	if err != nil {
		return nil, err
	}
	for _, holder := range holders {
		v, err := c.Version(ctx, Key{c.Spell(holder.Subject), holder.Version})
		if UnlessAbsent(err) != nil {
			return nil, err
		}
		if slices.ContainsFunc(v.References, func(r contract.Reference) bool { return v.Target(r) == key }) {
			referrers = append(referrers, holder)
		}
	}
	return referrers, nil
}
