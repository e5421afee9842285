package serde

import (
	"context"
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

// locate gives the answer to a request by GUID a subject in the right context. That is
// the hint's if it holds the schema, or else the first that does. But as with an ID, a
// subject without a context is sought in all, and the first that holds the schema wins.
// If the registry will not tell, the hint stands.
func (c *Client) locate(ctx context.Context, r request, found *answer) error {
	if len(found.References) == 0 && found.RuleSet == nil {
		return nil
	}
	ids, err := c.idsOf(ctx, r.guid)
	if ShouldRetry(err) {
		return err
	}
	hinted, name := subjectname.Split(c.path.Qualify(r.subject))
	isHinted := func(id contextID) bool { return id.Context == hinted }
	if len(ids) == 0 || len(ids) == 1 && isHinted(ids[0]) {
		return nil
	}
	if !slices.ContainsFunc(ids, isHinted) {
		found.Subject = subjectname.Whole(ids[0].Context)
	}
	if name == "" || hinted != subjectname.DefaultContext {
		return nil
	}
	for _, id := range ids {
		held, err := c.get(ctx, idRequest(id.ID, subjectname.Join(id.Context, name)))
		if ShouldRetry(err) {
			return err
		}
		if err != nil || held.GUID != found.GUID {
			continue
		}
		// The default context answers for an ID even if the subject lacks it.
		if _, holder := subjectname.Split(held.Subject); holder == name {
			found.Subject, found.Version = held.Subject, held.Version
			break
		}
	}
	return nil
}
