package httpd

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"iter"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry/internal/auth"
)

const (
	requestIDHeader = "X-Request-Id"
	maxRequestID    = 128
)

// Call is one request at work, for use by one goroutine. It is the
// [registry.Guard] of that request.
type Call struct {
	Request *http.Request
	// Principal is nil while access control is off, and may then do everything.
	Principal *auth.Principal
	// Body is valid until the handler returns. Its memory is then used again.
	Body []byte

	handler  *Handler
	w        http.ResponseWriter
	endpoint *endpoint
	// path is the encoded path without the handler's PathPrefix, and pathContext
	// the context that a /contexts/{context} in it names.
	path, pathContext string
	// variables are the values of endpoint.variables. Most fit in fewVariables.
	variables    []string
	fewVariables [2]string
	query        url.Values

	// These have the form of header values, which spares an allocation.
	requestID [1]string
	mediaType []string
	// answering is set once a part of the answer may have been sent.
	answering bool
}

// Context ends when the client has gone.
func (c *Call) Context() context.Context { return c.Request.Context() }

// Header holds the headers of the answer.
func (c *Call) Header() http.Header { return c.w.Header() }

// Draining reports whether the server is about to stop.
func (c *Call) Draining() bool { return c.handler.draining.Load() }

// Var returns a variable of the path, decoded, or "" if the route has none of that name.
func (c *Call) Var(name string) string {
	if i := slices.Index(c.endpoint.variables, name); i >= 0 {
		return c.variables[i]
	}
	return ""
}

// QueryValues returns the query's parameters, or nil if it has none.
func (c *Call) QueryValues() url.Values {
	if c.query == nil && c.Request.URL.RawQuery != "" {
		c.query = c.Request.URL.Query()
	}
	return c.query
}

// Query returns the first value of a parameter, or "".
func (c *Call) Query(name string) string { return c.QueryValues().Get(name) }

// Flag reports whether a parameter is "true", in any letter case.
func (c *Call) Flag(name string) bool { return strings.EqualFold(c.Query(name), "true") }

// DecodeBody decodes the body as JSON.
func (c *Call) DecodeBody(into any) error {
	return BadBody(json.Unmarshal(bytes.TrimPrefix(c.Body, []byte("\ufeff")), into))
}

// Path is the request's path, percent-encoded and without the handler's PathPrefix.
func (c *Call) Path() string { return c.path }

// PathContext is the context that the path starts with, such as ".eu", or "".
func (c *Call) PathContext() string { return c.pathContext }

// Qualify puts a subject, or a prefix of subjects, into the path's context.
func (c *Call) Qualify(subject string) string {
	if c.pathContext == "" || strings.HasPrefix(subject, subjectname.AllContexts) {
		return subject
	}
	return subjectname.In(c.pathContext, subject)
}

// ContextName accepts a context with or without its dot and its colons.
func ContextName(name string) (string, error) {
	name = strings.TrimSuffix(strings.TrimPrefix(name, ":"), ":")
	if strings.Contains(name, ":") {
		return "", Errorf(http.StatusBadRequest, "The context name %q contains a colon.", name)
	}
	return subjectname.CleanContext(name), nil
}

// RequestID is the client's X-Request-Id, or else a random one.
func (c *Call) RequestID() string { return c.requestID[0] }

func (c *Call) identifyRequest() {
	sent := c.Request.Header[requestIDHeader]
	if len(sent) > 0 && sent[0] != "" && len(sent[0]) <= maxRequestID {
		c.requestID[0] = sent[0]
	} else {
		var id [8]byte
		var digits [16]byte
		binary.BigEndian.PutUint64(id[:], rand.Uint64())
		c.requestID[0] = string(hex.AppendEncode(digits[:0], id[:]))
	}
	c.w.Header()[requestIDHeader] = c.requestID[:]
}

// line is the request as logs name it.
func (c *Call) line() string { return c.Request.Method + " " + c.Request.URL.EscapedPath() }

// Unbounded is the size of a [Page] that may hold everything.
const Unbounded = 1<<31 - 1

// Page returns the items that the offset and limit parameters select, up to
// most of them. It never returns nil, which would be encoded as null.
func Page[T any](c *Call, items iter.Seq[T], most int) []T {
	offset, _ := strconv.Atoi(c.Query("offset"))
	limit, _ := strconv.Atoi(c.Query("limit"))
	if limit <= 0 || limit > most {
		limit = most
	}
	selected := []T{}
	for item := range items {
		if offset > 0 {
			offset--
			continue
		}
		selected = append(selected, item)
		if len(selected) == limit {
			break
		}
	}
	return selected
}
