// Package remote administers a registry through Confluent's API. Unlike a
// serde's client it caches nothing and keeps configs as the registry wrote
// them, so that they can be copied without loss.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/errgroup"

	"github.com/kanon/kanon/serde"
)

// parallelism is how many requests a tool has under way at once.
const parallelism = 8

// Client talks to one registry. It is safe for concurrent use.
type Client struct{ transport *serde.Client }

// New returns a client with the credentials, retries and failover of transport.
func New(transport *serde.Client) *Client { return &Client{transport} }

// String returns the registry's address, without credentials.
func (c *Client) String() string { return c.transport.URL() }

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

// UnlessAbsent drops an error that IsAbsent reports.
func UnlessAbsent(err error) error {
	if IsAbsent(err) {
		return nil
	}
	return err
}

func (c *Client) get(ctx context.Context, path string, query url.Values, answer any) error {
	return c.do(ctx, http.MethodGet, path, query, nil, answer)
}

func (c *Client) do(ctx context.Context, method, path string, query url.Values, body, answer any) error {
	err := c.transport.SR().Do(sr.WithParams(ctx, sr.RawParams(query)), method, path, body, answer)
	if response, ok := errors.AsType[*sr.ResponseError](err); ok {
		if response.ErrorCode == 0 {
			// The body is not a registry's: a proxy's page, perhaps.
			message := fmt.Sprintf("%s answered %s %s with %q", c, method, path, http.StatusText(response.StatusCode))
			if response.StatusCode == http.StatusBadRequest && strings.HasPrefix(c.String(), "http://") {
				message += "; if it uses TLS, start its URL with https://"
			}
			return &Error{Status: response.StatusCode, Code: response.StatusCode, Message: message}
		}
		return &Error{Status: response.StatusCode, Code: response.ErrorCode, Message: strings.TrimSuffix(response.Message, ".")}
	}
	if unreachable, ok := errors.AsType[*serde.UnreachableError](err); ok {
		return unreachable
	}
	return err
}

// flag returns a query that sets name if on is true.
func flag(name string, on bool) url.Values {
	if !on {
		return nil
	}
	return url.Values{name: {"true"}}
}

// Each calls do for every item, several at once, and stops at the first error.
func Each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for _, item := range items {
		if groupCtx.Err() == nil {
			group.Go(func() error { return do(groupCtx, item) })
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
