package remote

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
)

// History returns up to limit changes of a subject, newest first. Without a
// subject it returns all that the caller may see.
func (c *Client) History(ctx context.Context, subject string, limit int) (kanonapi.History, error) {
	path := kanonRoot + "/history"
	if subject != "" {
		path = kanonRoot + subjectname.Path(subject) + "/history"
	}
	all, query := kanonapi.History{Events: []kanonapi.Event{}, More: true}, url.Values{}
	for all.More && len(all.Events) < limit {
		var page kanonapi.History
		query.Set("limit", strconv.Itoa(limit-len(all.Events)))
		err := c.get(ctx, path, query, &page)
		if Status(err) == http.StatusNotFound {
			return all, errors.New("this registry keeps no history; only Kanon does, unless it runs with --history=false")
		} else if err != nil {
			return all, err
		}
		all.Events, all.More, all.Since = append(all.Events, page.Events...), page.More && len(page.Events) > 0, page.Since
		if all.More {
			query.Set("before", strconv.FormatInt(page.Events[len(page.Events)-1].ID, 10))
		}
	}
	return all, nil
}
