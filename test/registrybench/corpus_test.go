package registrybench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
)

// corpus is the schemas that have been registered. Schema n is version 1 or 2 of
// subject n/2, so half of all registrations evolve a subject.
type corpus struct {
	url      string
	requests []request
}

// schemaText is about 1 KB once stored. It has spaces, as a client's text does,
// so that the registry has to print it again.
func schemaText(n int) string {
	var fields []string
	for i := range 12 + n%2 {
		kind := [...]string{`"string", "default": ""`, `["null", "long"], "default": null`, `"double", "default": 0`}[i%3]
		fields = append(fields, fmt.Sprintf(`{"name": "field_%d", "type": %s, "doc": "Field %d of the event"}`, i, kind, i))
	}
	return fmt.Sprintf(`{"type": "record", "name": "Event%d", "namespace": "bench.events", "fields": [%s]}`, n/2, strings.Join(fields, ", "))
}

func schemaRequest(path, text string) request {
	body, _ := json.Marshal(map[string]string{"schema": text})
	return request{http.MethodPost, path, body}
}

// next prepares about count more registrations, as work for all connections.
func (c *corpus) next(count int) work {
	first, each := len(c.requests), max(2, count/connections&^1)
	for n := first; n < first+each*connections; n++ {
		c.requests = append(c.requests, schemaRequest(fmt.Sprintf("/subjects/events-%d-value/versions", n/2), schemaText(n)))
	}
	return func(connection, n int) (request, bool) {
		return c.requests[first+connection*each+min(n, each-1)], n < each
	}
}

func (c *corpus) growTo(b *testing.B, size int) {
	if missing := size - len(c.requests); missing > 0 {
		load(b, c.url, "", c.next(missing+2*connections))
	}
}

func (c *corpus) reregister() request { return c.requests[rand.IntN(len(c.requests))] }

func (c *corpus) lookUp() request {
	r := c.reregister()
	r.path = strings.TrimSuffix(r.path, "/versions")
	return r
}

func (c *corpus) readLatest() request {
	return request{method: http.MethodGet, path: c.reregister().path + "/latest"}
}

func (c *corpus) readByID() request {
	return request{method: http.MethodGet, path: fmt.Sprint("/schemas/ids/", 1+rand.IntN(len(c.requests)))}
}
