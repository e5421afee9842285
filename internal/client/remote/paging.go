package remote

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
)

const (
	// everything is a limit that asks for a whole list. Apicurio obeys it, and
	// Confluent replaces it with its own largest page.
	everything = 1_000_000
	// commonPage is the page of Confluent's /schemas, and Apicurio's default.
	commonPage = 1000
	// barrenPages is how many pages in a row must add nothing for a list to end.
	barrenPages = 2
)

// list reads all pages of a list, and returns each item once, told apart by key.
// paged is false if the registry ignores the offset, so that the list may be cut.
//
// No registry says how long a list is, and a short page need not be the last:
// Confluent caps pages at a size of its own, and Apicurio drops the artifacts
// that are not Kafka schemas after it has cut the page. So the offset advances
// only by what arrived, which skips nothing, and a page without news is followed
// by a look one page further on.
func list[T any, K comparable](ctx context.Context, c *Client, path string, query url.Values, limit int, key func(T) K) (items []T, paged bool, err error) {
	pageQuery := url.Values{"limit": {strconv.Itoa(limit)}}
	maps.Copy(pageQuery, query)
	seen := map[K]bool{}
	var first []T
	for offset, barren := 0, 0; barren < barrenPages; {
		pageQuery.Set("offset", strconv.Itoa(offset))
		var page []T
		if err := c.get(ctx, path, pageQuery, &page); err != nil {
			return nil, false, err
		}
		if offset == 0 {
			first = page
		}
		before := len(items)
		for _, item := range page {
			if !seen[key(item)] {
				seen[key(item)] = true
				items = append(items, item)
			}
		}
		if len(items) > before {
			offset, barren = offset+len(page), 0
			continue
		}
		offset, barren = offset+commonPage, barren+1
		paged = len(page) == 0 || !slices.EqualFunc(page, first, func(a, b T) bool { return key(a) == key(b) })
	}
	return items, paged, nil
}

func itself[T any](item T) T { return item }
