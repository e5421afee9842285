// Package remote administers a registry through Confluent's API. Unlike a
// serde's client it caches nothing and keeps metadata, rules and configs as the
// registry wrote them, so that they can be copied without loss.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// Parallelism is how many requests a tool has under way at once.
const Parallelism = 8

// Client talks to one registry. It is safe for concurrent use.
type Client struct {
	api     *sr.Client
	address string
}

// New wraps api, which talks to the registry at address.
func New(api *sr.Client, address string) *Client {
	addresses := strings.Split(address, ",")
	for i, one := range addresses {
		one = strings.TrimRight(strings.TrimSpace(one), "/")
		if parsed, err := url.Parse(one); err == nil && parsed.User != nil {
			parsed.User = nil
			one = parsed.String()
		} else if at := strings.LastIndexByte(one, '@'); at >= 0 {
			one = one[at+1:]
		}
		addresses[i] = one
	}
	return &Client{api: api, address: strings.Join(addresses, ",")}
}

// String returns the registry's address, without credentials.
func (c *Client) String() string { return c.address }

// Error is a registry's refusal.
type Error struct {
	Status, Code int
	Message      string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (error %d)", e.Message, e.Code) }

// Status returns the HTTP status with which a registry refused, or 0 for any
// other error.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// Code returns the error_code of a refusal, or 0 for any other error.
func Code(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return 0
}

// IsAbsent reports whether the registry has no such thing, or no such route.
func IsAbsent(err error) bool {
	switch Status(err) {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return true
	default:
		return false
	}
}

// unlessAbsent drops an error that IsAbsent reports.
func unlessAbsent(err error) error {
	if IsAbsent(err) {
		return nil
	}
	return err
}

func (c *Client) get(ctx context.Context, path string, query url.Values, answer any) error {
	return c.do(ctx, http.MethodGet, path, query, nil, answer)
}

func (c *Client) do(ctx context.Context, method, path string, query url.Values, body, answer any) error {
	err := c.api.Do(sr.WithParams(ctx, sr.RawParams(query)), method, path, body, answer)
	if response, ok := errors.AsType[*sr.ResponseError](err); ok {
		if response.ErrorCode == 0 {
			// The body is not a registry's: a proxy's page, perhaps.
			message := fmt.Sprintf("%s answered %s %s with %q", c, method, path, http.StatusText(response.StatusCode))
			return &Error{Status: response.StatusCode, Code: response.StatusCode, Message: message}
		}
		return &Error{Status: response.StatusCode, Code: response.ErrorCode, Message: strings.TrimSuffix(response.Message, ".")}
	}
	if transport, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("no answer from the registry at %s: %w", c, transport.Err)
	}
	return err
}

// segment escapes a subject for a path. Dots alone would mean a folder.
func segment(subject string) string {
	if strings.Trim(subject, ".") == "" {
		return strings.Repeat("%2E", len(subject))
	}
	return url.PathEscape(subject)
}

// flag returns a query that sets name if on is true.
func flag(name string, on bool) url.Values {
	if !on {
		return nil
	}
	return url.Values{name: {"true"}}
}

// DefaultContext is the context of a subject that names none.
const DefaultContext = "."

// SplitContext separates a qualified subject such as ":.eu:orders" into ".eu"
// and "orders".
func SplitContext(subject string) (context, name string) {
	if !strings.HasPrefix(subject, ":.") {
		return DefaultContext, subject
	}
	context, name, _ = strings.Cut(subject[1:], ":")
	return context, name
}

// JoinContext is the reverse of SplitContext.
func JoinContext(context, name string) string {
	if context == DefaultContext {
		return name
	}
	return ":" + context + ":" + name
}

// Qualify returns the subject that a reference or alias in referrer means: one
// that names no context lies in the referrer's.
func Qualify(referrer, subject string) string {
	if strings.HasPrefix(subject, ":.") {
		return JoinContext(SplitContext(subject))
	}
	context, _ := SplitContext(referrer)
	return JoinContext(context, subject)
}

// Relative is the reverse of Qualify.
func Relative(referrer, subject string) string {
	home, _ := SplitContext(referrer)
	context, name := SplitContext(subject)
	if context == home {
		return name
	}
	return ":" + context + ":" + name
}
