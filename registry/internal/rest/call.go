package rest

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
)

const (
	requestIDHeader = "X-Request-Id"
	maxRequestID    = 128
)

// call is one request at work. It is the registry's Guard for that request.
type call struct {
	*Handler
	w http.ResponseWriter
	r *http.Request

	principal *auth.Principal
	registry  registry.Caller
	requestID [1]string
	mediaType []string
	variables variables
	// context is that of a /contexts/{context} prefix, or "".
	context string
	values  url.Values
	// body is valid until run returns.
	body []byte
}

func (c *call) Allows(right registry.Right, subject string) bool {
	return c.principal.Allows(right, subject)
}

func (c *call) Changed() { c.audit(auth.Changed) }

func (c *call) audit(outcome string, details ...any) {
	if c.config.Auth == nil {
		return
	}
	for _, flag := range [...]string{"permanent", "force", "recursive"} {
		if c.flag(flag) {
			details = append(details, flag, true)
		}
	}
	request := []any{"request", c.r.Method + " " + c.r.URL.EscapedPath(), "from", c.r.RemoteAddr, "request_id", c.requestID[0]}
	c.config.Auth.Audit(outcome, c.principal, append(request, details...)...)
}

// identifyRequest keeps the client's request ID, or makes one.
func (c *call) identifyRequest() {
	if sent := c.r.Header[requestIDHeader]; len(sent) > 0 && sent[0] != "" && len(sent[0]) <= maxRequestID {
		c.requestID[0] = sent[0]
	} else {
		var id [8]byte
		var digits [16]byte
		binary.BigEndian.PutUint64(id[:], rand.Uint64())
		c.requestID[0] = string(hex.AppendEncode(digits[:0], id[:]))
	}
	c.w.Header()[requestIDHeader] = c.requestID[:]
}

func (c *call) readBody(buffer *buffer) error {
	limit := c.config.MaxBodyBytes
	body := bytes.NewBuffer(buffer.bytes)
	var err error = &http.MaxBytesError{Limit: limit}
	if c.r.ContentLength <= limit {
		_, err = body.ReadFrom(http.MaxBytesReader(c.w, c.r.Body, limit))
	}
	buffer.bytes, c.body = body.Bytes(), body.Bytes()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return httpError(http.StatusRequestEntityTooLarge, "The request body is larger than the limit of %d bytes (max-request-bytes).", limit)
	} else if err != nil {
		return badBody(err)
	}
	return nil
}

func (c *call) decodeBody(into any) error {
	return badBody(json.Unmarshal(bytes.TrimPrefix(c.body, []byte("\ufeff")), into))
}

func badBody(err error) error {
	if err == nil {
		return nil
	}
	return httpError(http.StatusBadRequest, "The request body cannot be read: %v.", err)
}

func (c *call) queryValues() url.Values {
	if c.values == nil && c.r.URL.RawQuery != "" {
		c.values = c.r.URL.Query()
	}
	return c.values
}

func (c *call) query(name string) string { return c.queryValues().Get(name) }
func (c *call) flag(name string) bool    { return strings.EqualFold(c.query(name), "true") }

// qualify puts a subject, or a prefix of subjects, into the path's context.
func (c *call) qualify(subject string) string {
	if c.context == "" || strings.HasPrefix(subject, subjectname.AllContexts) {
		return subject
	}
	return subjectname.In(c.context, subject)
}

// subject returns the path's subject, or its scope if the route has none.
func (c *call) subject() string { return c.qualify(c.variables[0]) }

// version returns the path's version number, or 0 if the route has none.
func (c *call) version() (int, error) { return parseVersion(c.variables[1]) }

func parseVersion(text string) (int, error) {
	switch {
	case text == "":
		return 0, nil
	case strings.EqualFold(text, "latest"):
		return registry.Latest, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 1 && number != registry.Latest {
		return 0, &registry.Error{Code: registry.CodeInvalidVersion, Message: fmt.Sprintf(
			"The specified version %q is not a valid version id. Allowed values are between [1, 2^31-1] and the string \"latest\".", text)}
	}
	return int(number), nil
}

func (c *call) id() (int, error) {
	id, err := strconv.ParseInt(c.variables[0], 10, 32)
	if err != nil {
		return 0, httpError(http.StatusNotFound, "%q is not a schema ID.", c.variables[0])
	}
	return int(id), nil
}

// The most that a page may hold.
const (
	boundedPage   = 1000
	unboundedPage = 1<<31 - 1
)

// page returns the items that offset and limit select, and never nil.
func page[T any](c *call, items iter.Seq[T], most int) []T {
	offset, _ := strconv.Atoi(c.query("offset"))
	limit, _ := strconv.Atoi(c.query("limit"))
	if limit <= 0 || limit > most {
		limit = most
	}
	selected := []T{}
	for item := range items {
		if offset > 0 {
			offset--
		} else if selected = append(selected, item); len(selected) == limit {
			break
		}
	}
	return selected
}
