package httpd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// Invoke calls another route of the same handler for the same client, with body
// as JSON. That route checks, forwards and audits the request as any other. The
// result is its refusal, or nil.
func (c *Call) Invoke(method, path string, body any) error {
	r, err := http.NewRequestWithContext(c.Context(), method, c.PathPrefix()+path, bytes.NewReader(jsontree.AppendAny(nil, body)))
	if err != nil {
		return err
	}
	answer := c.handler.serveFor(c, r)
	if answer.status < http.StatusMultipleChoices {
		return nil
	}
	var refusal Refusal
	if err := json.Unmarshal(answer.Bytes(), &refusal); err != nil {
		return err
	}
	return Errorf(refusal.Code, "%s", refusal.Message)
}

// serveFor answers a request that has the identity and the origin of a call's.
func (h *Handler) serveFor(c *Call, r *http.Request) *recorder {
	r.Host, r.TLS, r.RemoteAddr = c.Request.Host, c.Request.TLS, c.Request.RemoteAddr
	for _, name := range [...]string{"Authorization", forwardedForHeader} {
		r.Header[name] = c.Request.Header[name]
	}
	r.Header.Set(requestIDHeader, c.RequestID())
	answer := &recorder{header: http.Header{}, status: http.StatusOK}
	h.ServeHTTP(answer, r)
	return answer
}

type callerKey struct{}

// WithCaller returns a context in which [Handler.RoundTrip] acts for the call's client.
func (c *Call) WithCaller(ctx context.Context) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// Caller returns the call that [Call.WithCaller] has put into a context, or nil.
func Caller(ctx context.Context) *Call {
	c, _ := ctx.Value(callerKey{}).(*Call)
	return c
}

// RoundTrip lets an HTTP client in this process reach the handler's routes, for
// the client of a call on any handler. The request's context must come from
// [Call.WithCaller]. The route checks, forwards and audits the request as any other.
func (h *Handler) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	c := Caller(r.Context())
	if c == nil {
		return nil, errors.New("a request within the process names no caller")
	}
	served := r.Clone(r.Context())
	served.Body = cmp.Or(served.Body, io.ReadCloser(http.NoBody))
	answer := h.serveFor(c, served)
	return &http.Response{StatusCode: answer.status, Header: answer.header, Body: io.NopCloser(answer), Request: r}, nil
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
