package httpd

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
)

// Response is an answer under a status of its own.
//
// Any other answer of a handler has status 200 and is encoded as JSON, unless it
// is nil, which gives 204, or a [Text], an [Appender], a [Streamed], or an
// [http.Handler], which writes the response itself.
type Response struct {
	Status int
	// Answer is any answer but a Response.
	Answer any
}

// Text is an answer that is sent as it is.
type Text string

// Appender is an answer that encodes itself.
type Appender interface{ Append(dst []byte) []byte }

// Refusal is an error as a client is told of it.
type Refusal struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
	Status  int    `json:"-"`
	Cause   error  `json:"-"`
}

// Errorf returns an error for a handler to refuse with. The code is an HTTP
// status, or has five digits and starts with one.
func Errorf(code int, format string, args ...any) error {
	return &registry.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// RefusalOf words an error for a client. One without a code is a 500.
func RefusalOf(err error) Refusal {
	refusal := Refusal{Code: http.StatusInternalServerError, Message: err.Error(), Cause: err}
	if coded, ok := errors.AsType[*registry.Error](err); ok {
		refusal.Code, refusal.Message = coded.Code, coded.Message
	}
	refusal.Status = refusal.Code
	if refusal.Code >= 1000 {
		refusal.Status /= 100
	}
	return refusal
}

func (c *Call) respond(answer any, err error) (status int) {
	status = http.StatusOK
	switch {
	case err != nil:
		status, answer = c.refuse(err)
	case answer == nil:
		status = http.StatusNoContent
	}
	if response, ok := answer.(Response); ok {
		status, answer = response.Status, response.Answer
	}
	header := c.w.Header()
	buffer := takeBuffer()
	defer buffer.release()
	switch answer := answer.(type) {
	case nil:
		c.w.WriteHeader(status)
		return status
	case Appender:
		buffer.bytes = answer.Append(buffer.bytes)
	case Text:
		header.Set("X-Content-Type-Options", "nosniff")
		buffer.bytes = append(buffer.bytes, answer...)
	case Streamed:
		c.stream(answer)
		return status
	case http.Handler:
		c.answering = true
		answer.ServeHTTP(c.w, c.Request)
		return status
	default:
		buffer.bytes = jsontree.AppendAny(buffer.bytes, answer)
	}
	header["Content-Type"] = c.mediaType
	// net/http states the length of a shorter body itself.
	if len(buffer.bytes) >= 2048 {
		header["Content-Length"] = []string{strconv.Itoa(len(buffer.bytes))}
	}
	c.w.WriteHeader(status)
	_, _ = c.w.Write(buffer.bytes) // A client that has gone needs no answer.
	return status
}

// refuse turns an error into its answer, and accounts for it.
func (c *Call) refuse(err error) (status int, answer any) {
	config := &c.handler.config
	refusal := RefusalOf(err)
	reason := refusal.Message
	if refusal.Code == registry.CodeForbidden && c.Principal.String() == auth.Anonymous {
		refusal = RefusalOf(Errorf(codeUnauthorized, "Unauthorized: this needs credentials."))
	}
	config.Metrics.Refused(refusal.Code)
	status = refusal.Status
	switch {
	case status == http.StatusUnauthorized:
		c.w.Header()["Www-Authenticate"] = config.Auth.Challenges()
		c.Audit(auth.Denied, "reason", reason)
	case status == http.StatusForbidden:
		c.Audit(auth.Denied, "reason", reason)
	case status == http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "1")
	case status >= http.StatusInternalServerError && c.Context().Err() == nil:
		config.Logger.Warn("request failed", "request", c.line(), "request_id", c.RequestID(), "reason", err)
	}
	if refuse := c.endpoint.family.Refuse; refuse != nil {
		return status, refuse(c, refusal)
	}
	return status, refusal
}
