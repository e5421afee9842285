package remote

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// AllVersions reads the versions of the subjects with a prefix, soft-deleted
// ones too. Unlike the routes of a subject, it follows no alias. A registry
// that has no list of all schemas gives none.
func (c *Client) AllVersions(ctx context.Context, prefix string) ([]Version, error) {
	entries, err := c.schemas(ctx, url.Values{"subjectPrefix": {prefix}, "deleted": {"true"}})
	versions := make([]Version, len(entries))
	for i, entry := range entries {
		versions[i] = entry.Version
	}
	return versions, err
}

// Aliases lists the subjects that stand for others, if the registry tells.
func (c *Client) Aliases(ctx context.Context) ([]string, error) {
	byTarget, err := c.AliasesByTarget(ctx)
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(byTarget))...))), err
}

// AliasesByTarget groups the aliases by the subject that they stand for.
func (c *Client) AliasesByTarget(ctx context.Context) (map[string][]string, error) {
	entries, err := c.schemas(ctx, url.Values{"subjectPrefix": {subjectname.AllContexts}, "latestOnly": {"true"}, "aliases": {"true"}})
	byTarget := map[string][]string{}
	for _, entry := range entries {
		if len(entry.Aliases) > 0 {
			byTarget[entry.Subject] = entry.Aliases
		}
	}
	return byTarget, err
}

type listed struct {
	Version
	Aliases []string `json:"aliases"`
}

func (c *Client) schemas(ctx context.Context, query url.Values) ([]listed, error) {
	entries, _, err := list(ctx, c, "/schemas", query, commonPage, listed.Key)
	// Apicurio's entries are bare schemas, which belong to no subject.
	return slices.DeleteFunc(entries, func(entry listed) bool { return entry.Subject == "" }), UnlessAbsent(err)
}

// ListsVersions reports whether the registry has a list of all schemas that
// names their subjects. Confluent and Karapace have one, and Apicurio has not.
func (c *Client) ListsVersions(ctx context.Context) (bool, error) {
	var page []Version
	err := c.get(ctx, "/schemas", url.Values{"limit": {"1"}, "latestOnly": {"true"}, "deleted": {"true"}}, &page)
	return len(page) > 0 && page[0].Subject != "", unlessForeign(err)
}

// MaxID returns the highest ID given in the context of v, or 0 if the registry
// does not tell.
func (c *Client) MaxID(ctx context.Context, v Version) (int, error) {
	var answer struct {
		MaxID int `json:"maxId"`
	}
	query := url.Values{"subject": {v.Subject}, "fetchMaxId": {"true"}}
	err := c.get(ctx, "/schemas/ids/"+strconv.Itoa(v.ID), query, &answer)
	return answer.MaxID, UnlessAbsent(err)
}

// Holders lists the versions, soft-deleted or not, that have an ID in the
// context of a qualified subject. It returns nil if the registry does not tell.
func (c *Client) Holders(ctx context.Context, id int, subject string) ([]Key, error) {
	var holders []Key
	query := subjectHint(c.Spell(subject))
	query.Set("deleted", "true")
	query.Set("limit", strconv.Itoa(everything))
	err := c.get(ctx, "/schemas/ids/"+strconv.Itoa(id)+"/versions", query, &holders)
	return holders, UnlessAbsent(err)
}

// IDsOf returns the ID that a GUID has in each context.
func (c *Client) IDsOf(ctx context.Context, guid string) (map[string]int, error) {
	var answer []struct {
		Context string
		ID      int
	}
	err := c.get(ctx, "/schemas/guids/"+subjectname.Segment(guid)+"/ids", nil, &answer)
	ids := make(map[string]int)
	for _, entry := range answer {
		ids[entry.Context] = entry.ID
	}
	return ids, UnlessAbsent(err)
}

// ClusterID returns the ID of the Kafka cluster that holds the registry's
// topic, or "" if the registry does not tell.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	identity, err := c.Identity(ctx)
	return identity.Kafka, err
}

// Identity is the same for all nodes of one registry, whatever their addresses.
type Identity struct {
	Kafka string `json:"kafka-cluster"`
	Group string `json:"schema-registry-cluster"`
}

// Identity returns the zero value if the registry does not tell.
func (c *Client) Identity(ctx context.Context) (Identity, error) {
	var answer struct {
		Scope struct{ Clusters Identity }
	}
	err := c.get(ctx, "/v1/metadata/id", nil, &answer)
	return answer.Scope.Clusters, unlessForeign(err)
}
