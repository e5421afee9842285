package remote

import (
	"context"
	"net/url"
	"strconv"
)

// schemasPage is the most that Confluent lists of /schemas at once.
const schemasPage = 1000

// Contexts lists the registry's contexts. One that has no such thing lists none.
func (c *Client) Contexts(ctx context.Context) ([]string, error) {
	var contexts []string
	err := c.get(ctx, "/contexts", nil, &contexts)
	return contexts, unlessAbsent(err)
}

// Listed is an entry of the registry's list of all schemas.
type Listed struct {
	Version
	// Aliases holds the subjects that are other names for this one.
	Aliases []string `json:"aliases"`
}

// Schemas reads every page of /schemas for a query. Unlike the routes of a
// subject, it follows no alias. A registry without the route lists nothing.
func (c *Client) Schemas(ctx context.Context, query url.Values) ([]Listed, error) {
	var all []Listed
	for {
		query.Set("offset", strconv.Itoa(len(all)))
		query.Set("limit", strconv.Itoa(schemasPage))
		var page []Listed
		if err := c.get(ctx, "/schemas", query, &page); err != nil {
			return nil, unlessAbsent(err)
		}
		if len(all) > 0 && len(page) > 0 && page[0].Key() == all[0].Key() {
			return all, nil // The registry ignores paging.
		}
		if all = append(all, page...); len(page) != schemasPage {
			return all, nil
		}
	}
}

// MaxID returns the highest ID given in the context of v, or 0 if the registry
// does not tell.
func (c *Client) MaxID(ctx context.Context, v Version) (int, error) {
	var answer struct {
		MaxID int `json:"maxId"`
	}
	query := url.Values{"subject": {v.Subject}, "fetchMaxId": {"true"}}
	err := c.get(ctx, "/schemas/ids/"+strconv.Itoa(v.ID), query, &answer)
	return answer.MaxID, unlessAbsent(err)
}

// Holders lists the versions, soft-deleted or not, that have an ID in the
// context of subject.
func (c *Client) Holders(ctx context.Context, id int, subject string) ([]Key, error) {
	var holders []Key
	query := url.Values{"subject": {subject}, "deleted": {"true"}}
	err := c.get(ctx, "/schemas/ids/"+strconv.Itoa(id)+"/versions", query, &holders)
	return holders, unlessAbsent(err)
}

// IDsOf returns the ID that a GUID has in each context.
func (c *Client) IDsOf(ctx context.Context, guid string) (map[string]int, error) {
	var answer []struct {
		Context string
		ID      int
	}
	err := c.get(ctx, "/schemas/guids/"+segment(guid)+"/ids", nil, &answer)
	ids := make(map[string]int)
	for _, entry := range answer {
		ids[entry.Context] = entry.ID
	}
	return ids, unlessAbsent(err)
}

// ClusterID returns the ID of the Kafka cluster that holds the registry's
// topic, or "" if the registry does not tell.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	var answer struct {
		Scope struct{ Clusters map[string]string }
	}
	err := c.get(ctx, "/v1/metadata/id", nil, &answer)
	return answer.Scope.Clusters["kafka-cluster"], unlessForeign(err)
}
