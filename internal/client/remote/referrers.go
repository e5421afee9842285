package remote

import (
	"context"
	"net/url"
	"slices"
	"strconv"

	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/schemas/contract"
)

// Referrers lists the versions that refer to one directly. It includes the
// soft-deleted ones if the registry tells of them.
func (c *Client) Referrers(ctx context.Context, key Key) ([]Key, error) {
	var ids []int
	err := c.get(ctx, key.path()+"/referencedby", url.Values{"deleted": {"true"}, "limit": {strconv.Itoa(everything)}}, &ids)
	if err != nil {
		return nil, UnlessAbsent(err)
	}
	var referrers []Key
	for _, id := range ids {
		// The answer has only IDs, and the same number may be in use in several contexts.
		holders, err := c.Holders(ctx, id, records.Config{}.Hint(key.Subject))
		if err != nil {
			return nil, err
		}
		for _, holder := range holders {
			v, err := c.Version(ctx, holder)
			if UnlessAbsent(err) != nil {
				return nil, err
			}
			if slices.ContainsFunc(v.References, func(r contract.Reference) bool { return v.Target(r) == key }) {
				referrers = append(referrers, holder)
			}
		}
	}
	return referrers, nil
}
