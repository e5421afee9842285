package remote

import (
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/serde"
)

// Records returns the same registry as the record path sees it, with a cache.
func (c *Client) Records() records.Registry { return serde.BindRegistry(c.transport) }
