package serde

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// Errors match these under [errors.Is], some more than one. A registry's answer
// is also available as an *sr.ResponseError, and the field that does not fit as
// a *schemas.RecordError.
var (
	// ErrBadRecord means that the record itself is at fault: skip it.
	ErrBadRecord = errors.New("bad record")
	// ErrUnavailable means that the registry gave no usable answer: try again.
	ErrUnavailable = errors.New("the schema registry is unavailable")
	// ErrNotFound means that the registry has no such schema, subject or version.
	ErrNotFound = errors.New("not found in the schema registry")
	// ErrIncompatible means that the registry refused a schema as incompatible,
	// or that a registered schema does not fit the program's.
	ErrIncompatible = errors.New("incompatible schema")
	// ErrUnauthorized means that the credentials were refused or lack a right.
	ErrUnauthorized = errors.New("not authorized by the schema registry")
	// ErrUnsupportedRule means that a schema has an enabled rule, such as field
	// encryption. See [IgnoreRules].
	ErrUnsupportedRule = errors.New("the schema has a rule that cannot be run")
	// ErrUnknownEvent means that [Events] has no type for a record. Such an
	// error is also an [ErrBadRecord].
	ErrUnknownEvent = errors.New("unknown event type")
	// ErrTombstone is how the methods that fill a value report a null record.
	ErrTombstone = errors.New("the record is a tombstone")
)

// UnreachableError says that no URL of a registry answered. It matches
// [ErrUnavailable].
type UnreachableError struct {
	// URL lists the addresses that were tried, without credentials.
	URL string
	// Err is the last failure.
	Err error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cannot reach the schema registry at %s: %v", e.URL, e.Err)
}

// Unwrap returns [ErrUnavailable] and the last failure.
func (e *UnreachableError) Unwrap() []error { return []error{ErrUnavailable, e.Err} }

// kindError makes an error match a sentinel without changing its text.
type kindError struct{ kind, err error }

func (e *kindError) Error() string   { return e.err.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.err} }

func mark(kind, err error) error { return &kindError{kind, err} }

func markf(kind error, format string, args ...any) error {
	return mark(kind, fmt.Errorf(format, args...))
}

// abandoned is the error of a caller whose context ended while it waited.
func abandoned(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return markf(ErrUnavailable, "waiting for the schema registry: %w", ctx.Err())
	}
	return ctx.Err()
}

// classify words the failure of a request, and gives it its kind.
func classify(action string, err error) error {
	if unreachable, ok := errors.AsType[*UnreachableError](err); ok {
		return unreachable
	}
	if known, ok := errors.AsType[*kindError](err); ok {
		return known
	}
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return markf(ErrUnavailable, "%s: %w", action, err)
	}
	if response.ErrorCode == 0 {
		// The body may be a whole page from a proxy.
		response.Message = fmt.Sprintf("%s answered %d %s", response.URL, response.StatusCode, http.StatusText(response.StatusCode))
	}
	response.Message = strings.TrimSpace(response.Message)
	err = fmt.Errorf("%s: %w", action, response)
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return mark(ErrUnauthorized, err)
	case status == http.StatusNotFound && response.ErrorCode/100 == http.StatusNotFound:
		return mark(ErrNotFound, err)
	case status == http.StatusConflict:
		return mark(ErrIncompatible, err)
	case status == http.StatusNotFound || status >= http.StatusInternalServerError || retriable(status):
		// A 404 without a registry's error code says nothing about the schema.
		return mark(ErrUnavailable, err)
	default:
		return err
	}
}

// passing reports whether an error says nothing about the schema that was asked
// for, so that it must neither be remembered nor end the use of a cached answer.
func passing(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrUnauthorized)
}
