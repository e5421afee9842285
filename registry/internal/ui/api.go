package ui

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// call makes a request of the REST API with the visitor's credentials.
func (v *visit) call(method, path string, body any) error {
	request, err := http.NewRequestWithContext(v.r.Context(), method, path, bytes.NewReader(jsontree.AppendAny(nil, body)))
	if err != nil {
		return err
	}
	request.Header["Authorization"], request.TLS, request.RemoteAddr = v.r.Header["Authorization"], v.r.TLS, v.r.RemoteAddr
	answer := recorder{header: http.Header{}}
	if v.API.ServeHTTP(&answer, request); answer.status < http.StatusMultipleChoices {
		return nil
	}
	var refused struct{ Message string }
	if err := json.Unmarshal(answer.Bytes(), &refused); err != nil {
		return err
	}
	return refusal(answer.status, "%s", refused.Message)
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
