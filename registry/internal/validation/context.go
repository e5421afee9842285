package validation

import (
	"context"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/records"
)

// confined is a registry in which a GUID, like an ID, names a schema of its own context
// alone. Found in another, the schema would be remembered with that one's references,
// and records would be checked against those once a topic's subject held it too.
type confined struct {
	records.Registry
	// absent remembers only failures.
	absent *records.Cache[*records.Schema]
}

func confine(registry records.Registry) confined {
	return confined{registry, records.NewCache[*records.Schema](registry.Config())}
}

func (c confined) SchemaOf(ctx context.Context, name records.Name, hint string) (*records.Schema, error) {
	if name.GUID == "" {
		return c.Registry.SchemaOf(ctx, name, hint)
	}
	return c.absent.Load(ctx, name.GUID, 0, func(ctx context.Context) (*records.Schema, error) {
		id, err := c.IDOf(ctx, name.GUID, subjectname.Context(c.Config().Qualify("")))
		if err != nil {
			return nil, err
		}
		if id == 0 {
			return nil, records.Markf(records.ErrNotFound, "%s is not registered", name)
		}
		return c.Registry.SchemaOf(ctx, name, hint)
	})
}
