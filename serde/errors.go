package serde

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/client/records"
)

// Errors match these under [errors.Is], some more than one. A registry's answer
// is also available as an *sr.ResponseError, and the field that does not fit as
// a *schemas.RecordError.
var (
	// ErrBadRecord means that the record itself is at fault: skip it.
	ErrBadRecord = records.ErrBadRecord
	// ErrUnavailable means that the registry gave no usable answer: try again.
	ErrUnavailable = records.ErrUnavailable
	// ErrNotFound means that the registry has no such schema, subject or version.
	ErrNotFound = records.ErrNotFound
	// ErrIncompatible means that the registry refused a schema as incompatible,
	// or that a registered schema does not fit the program's.
	ErrIncompatible = records.ErrIncompatible
	// ErrUnauthorized means that the credentials were refused or lack a right.
	ErrUnauthorized = records.ErrUnauthorized
	// ErrUnsupportedRule means that a schema has a rule, such as field encryption,
	// for which the program has set up no executor or action.
	ErrUnsupportedRule = records.ErrUnsupportedRule
	// ErrUnknownEvent means that [Events] has no type for a record. Such an
	// error is also an [ErrBadRecord].
	ErrUnknownEvent = errors.New("unknown event type")
	// ErrTombstone is how the methods that fill a value report a null record.
	ErrTombstone = records.ErrTombstone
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

// classify words the failure of a request, and gives it its kind.
func classify(action string, err error) error {
	if unreachable, ok := errors.AsType[*UnreachableError](err); ok {
		return unreachable
	}
	if known, ok := errors.AsType[*records.KindError](err); ok {
		return known
	}
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return records.Markf(ErrUnavailable, "%s: %w", action, err)
	}
	if response.ErrorCode == 0 {
		// The body may be a whole page from a proxy.
		response.Message = fmt.Sprintf("%s answered %d %s", response.URL, response.StatusCode, http.StatusText(response.StatusCode))
	}
	response.Message = strings.TrimSpace(response.Message)
	err = fmt.Errorf("%s: %w", action, response)
	if response.StatusCode == http.StatusNotFound && response.ErrorCode/100 != http.StatusNotFound {
		// A 404 without a registry's error code says nothing about the schema.
		return records.Mark(ErrUnavailable, err)
	}
	return records.MarkStatus(response.StatusCode, err)
}
