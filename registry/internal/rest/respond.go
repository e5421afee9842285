package rest

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
)

const codeUnauthorized = 40101

// A handler's answer is encoded as JSON, unless it is nil, which gives 204, or
// has one of these types.
type (
	// bareText is sent as it is.
	bareText string
	// streamed writes the response itself, and returns its status.
	streamed func() int
	// withStatus is an answer under another status than 200.
	withStatus struct {
		status int
		answer any
	}
)

type errorBody struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

// httpError is a refusal whose error_code is its HTTP status.
func httpError(status int, format string, args ...any) error {
	return &registry.Error{Code: status, Message: fmt.Sprintf(format, args...)}
}

func notSupported(what string) error {
	return &registry.Error{Code: registry.CodeNotPermitted, Message: what + " is not supported."}
}

func (c *call) respond(answer any, err error) (status int) {
	if status = http.StatusOK; err != nil {
		answer = c.refusal(err)
	}
	if special, ok := answer.(withStatus); ok {
		status, answer = special.status, special.answer
	}
	buffer := takeBuffer()
	defer buffer.release()
	switch answer := answer.(type) {
	case nil:
		c.w.WriteHeader(http.StatusNoContent)
		return http.StatusNoContent
	case streamed:
		return answer()
	case *versionAnswer:
		buffer.bytes = answer.append(buffer.bytes)
	case bareText:
		c.w.Header().Set("X-Content-Type-Options", "nosniff")
		buffer.bytes = append(buffer.bytes, answer...)
	default:
		buffer.bytes = jsontree.AppendAny(buffer.bytes, answer)
	}
	header := c.w.Header()
	header["Content-Type"] = c.mediaType
	// net/http states the length of a shorter body itself.
	if len(buffer.bytes) >= 2048 {
		header["Content-Length"] = []string{strconv.Itoa(len(buffer.bytes))}
	}
	c.w.WriteHeader(status)
	_, _ = c.w.Write(buffer.bytes) // A client that has gone needs no answer.
	return status
}

// refusal turns an error into its answer, and accounts for it.
func (c *call) refusal(err error) withStatus {
	refusal, ok := errors.AsType[*registry.Error](err)
	if !ok {
		refusal = &registry.Error{Code: http.StatusInternalServerError, Message: err.Error()}
	}
	body := errorBody{refusal.Code, refusal.Message}
	if body.Code == registry.CodeForbidden && c.principal.Name == auth.Anonymous {
		body = errorBody{codeUnauthorized, "Unauthorized: this needs credentials."}
	}
	c.metrics.Refused(body.Code)
	status := body.Code
	if status >= 1000 {
		status /= 100
	}
	switch {
	case refusal.Verdict != nil:
		body = errorBody{c.config.IncompatibleCode, incompatibleMessage(refusal.Verdict)}
	case status == http.StatusUnauthorized:
		c.w.Header()["Www-Authenticate"] = c.config.Auth.Challenges()
		fallthrough
	case status == http.StatusForbidden:
		c.audit(auth.Denied, "reason", refusal.Message)
	case status == http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "1")
	case status >= http.StatusInternalServerError && c.r.Context().Err() == nil:
		c.config.Logger.Warn("request failed", "request", c.r.Method+" "+c.r.URL.EscapedPath(), "request_id", c.requestID[0], "reason", err)
	}
	return withStatus{status, body}
}

type buffer struct{ bytes []byte }

const maxPooledBytes = 256 << 10

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func takeBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) release() {
	if cap(b.bytes) <= maxPooledBytes {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}

// Forbid returns a handler that refuses every request, in the API's own form.
func Forbid(message string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = mediaTypes[0]
		w.WriteHeader(http.StatusForbidden)
		_, _ = w.Write(jsontree.AppendAny(nil, errorBody{http.StatusForbidden, message})) // A client that has gone needs no answer.
	})
}
