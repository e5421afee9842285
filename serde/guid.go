package serde

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/records"
)

// A schema has the same GUID in every context, but its references and its data keys
// differ from one to the next. This file finds the context that a GUID is meant in.

func guidPath(guid string) string { return "/schemas/guids/" + url.PathEscape(guid) }

func guidRequest(guid, hint string) request {
	return request{action: "reading schema " + guid, path: guidPath(guid), guid: guid, subject: hint}
}

// idsOf returns the ID that a schema has in each context.
func (c *Client) idsOf(ctx context.Context, guid string) (map[string]int, error) {
	var listed []struct {
		Context string
		ID      int
	}
	err := c.call(ctx, "reading the IDs of schema "+guid, http.MethodGet, guidPath(guid)+"/ids", nil, nil, &listed)
	ids := map[string]int{}
	for _, entry := range listed {
		ids[entry.Context] = entry.ID
	}
	return ids, err
}

// locate gives the answer to a request by GUID a subject in the context that the hint
// means, or else in the first that has the schema. If the registry will not tell, the
// hint stands.
func (c *Client) locate(ctx context.Context, r request, found *answer) error {
	if len(found.References) == 0 && found.RuleSet == nil {
		return nil
	}
	ids, err := c.idsOf(ctx, r.guid)
	if ShouldRetry(err) {
		return err
	}
	subject := c.path.Qualify(r.subject)
	if _, hinted := ids[subjectname.Context(subject)]; len(ids) == 0 || len(ids) == 1 && hinted {
		return nil
	}
	subject, err = c.dealias(ctx, subject)
	if ShouldRetry(err) {
		return err
	}
	var holder *answer
	meant, err := records.ContextOfGUID(ids, subject, func(subject string, id int) (bool, error) {
		held, err := c.get(ctx, idRequest(id, c.path.Spell(subject)))
		if ShouldRetry(err) {
			return false, err
		}
		// The default context answers for an ID even if the subject lacks it.
		if err == nil && held.GUID == found.GUID && subjectname.Clean(held.Subject) == subject {
			holder = held
		}
		return holder != nil, nil
	})
	if _, has := ids[meant]; !has {
		meant = slices.Min(slices.Collect(maps.Keys(ids)))
	}
	found.Subject = subjectname.Whole(meant)
	if holder != nil {
		found.Subject, found.Version = holder.Subject, holder.Version
	}
	return err
}

// dealias returns the subject that a qualified one is an alias of, or else itself.
func (c *Client) dealias(ctx context.Context, subject string) (string, error) {
	if _, name := subjectname.Split(subject); name == "" {
		return subject, nil
	}
	var config struct{ Alias string }
	path := "/config/" + subjectname.Segment(c.path.Spell(subject))
	err := c.call(ctx, fmt.Sprintf("reading the config of %q", subject), http.MethodGet, path, nil, nil, &config)
	if config.Alias == "" {
		return subject, err
	}
	return subjectname.Beside(subject, config.Alias), nil
}
