package serde

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// A schema has the same GUID in every context, but its references and its data keys
// differ from one to the next. This file finds the context that a GUID is meant in.

func guidPath(guid string) string { return "/schemas/guids/" + url.PathEscape(guid) }

func guidRequest(guid, hint string) request {
	return request{action: "reading schema " + guid, path: guidPath(guid), guid: guid, subject: hint}
}

// contextID is the ID that a schema has in one context.
type contextID struct {
	Context string
	ID      int
}

func (c *Client) idsOf(ctx context.Context, guid string) (ids []contextID, err error) {
	err = c.call(ctx, "reading the IDs of schema "+guid, http.MethodGet, guidPath(guid)+"/ids", nil, nil, &ids)
	return ids, err
}

// locate moves the answer to a request by GUID out of the hint's context, if only others
// hold the schema. As a registry does for an ID, it prefers the context in which a
// subject of the hint's name holds it. If the registry will not tell, the hint stands.
func (c *Client) locate(ctx context.Context, r request, found *answer) error {
	if len(found.References) == 0 && found.RuleSet == nil {
		return nil
	}
	ids, err := c.idsOf(ctx, r.guid)
	if errors.Is(err, ErrUnavailable) {
		return err
	}
	hinted, name := subjectname.Split(c.path.Qualify(r.subject))
	if len(ids) == 0 || slices.ContainsFunc(ids, func(id contextID) bool { return id.Context == hinted }) {
		return nil
	}
	found.Subject = subjectname.Whole(ids[0].Context)
	if name == "" {
		return nil
	}
	for _, id := range ids {
		held, err := c.get(ctx, idRequest(id.ID, subjectname.Join(id.Context, name)))
		if errors.Is(err, ErrUnavailable) {
			return err
		}
		if err == nil && held.GUID == found.GUID {
			found.Subject, found.Version = held.Subject, held.Version
			break
		}
	}
	return nil
}
