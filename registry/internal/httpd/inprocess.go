package httpd

import (
	"bytes"
	"encoding/json"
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
	r.Host, r.TLS, r.RemoteAddr = c.Request.Host, c.Request.TLS, c.Request.RemoteAddr
	for _, name := range [...]string{"Authorization", forwardedForHeader} {
		r.Header[name] = c.Request.Header[name]
	}
	r.Header.Set(requestIDHeader, c.RequestID())
	answer := recorder{header: http.Header{}}
	c.handler.ServeHTTP(&answer, r)
	if answer.status < http.StatusMultipleChoices {
		return nil
	}
	var refusal Refusal
	if err := json.Unmarshal(answer.Bytes(), &refusal); err != nil {
		return err
	}
	return Errorf(refusal.Code, "%s", refusal.Message)
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
