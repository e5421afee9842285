package serde

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/serde/rules"
)

// Errors match these under [errors.Is], some more than one. A registry's answer
// is also available as an *sr.ResponseError, and the field that does not fit as
// a *schemas.RecordError. To decide what to do about an error, ask [ShouldSkip]
// and [ShouldRetry].
var (
	// ErrBadRecord means that this record cannot be read or written. It may still
	// be a good one: see [ErrOutdated] and [ErrNotFound].
	ErrBadRecord = records.ErrBadRecord
	// ErrOutdated means that a record fits its own schema but not the program's
	// type, as when a producer has moved on to a newer version. Such an error is
	// also an [ErrBadRecord].
	ErrOutdated = records.ErrOutdated
	// ErrUnavailable means that the registry gave no usable answer.
	ErrUnavailable = records.ErrUnavailable
	// ErrMisconfigured means that the URL has a wrong path, or that the registry's
	// certificate is not trusted. Such an error is also an [ErrUnavailable], but
	// waiting does not mend it.
	ErrMisconfigured = records.ErrMisconfigured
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
	// error is also an [ErrBadRecord] and an [ErrOutdated].
	ErrUnknownEvent = errors.New("unknown event type")
	// ErrTombstone is how the methods that fill a value report a null record.
	ErrTombstone = records.ErrTombstone
)

// ShouldSkip reports whether the record itself is at fault, so that no program could
// use it: it is damaged, does not fit its own schema, or fails a condition of its
// contract. Skip such a record, or send it to a dead-letter topic.
//
// It is false where every record could fail alike: if the program is out of date,
// the registry lacks the schema, or a rule such as decryption cannot do its work.
func ShouldSkip(err error) bool {
	if _, ruled := errors.AsType[*rules.Error](err); ruled && !errors.Is(err, rules.ErrFalse) {
		return false
	}
	return errors.Is(err, ErrBadRecord) && !errors.Is(err, ErrOutdated) && !errors.Is(err, ErrNotFound)
}

// ShouldRetry reports whether the same call may succeed after a wait, because the
// registry is away. An error that is neither to skip nor to retry needs a person.
func ShouldRetry(err error) bool {
	return errors.Is(err, ErrUnavailable) && !errors.Is(err, ErrMisconfigured)
}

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
		if isUntrusted(unreachable) {
			return records.Mark(ErrMisconfigured, unreachable)
		}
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
		return records.Mark(ErrUnavailable, records.Markf(ErrMisconfigured, "%w; check the path of the registry's URL", err))
	}
	return records.MarkStatus(response.StatusCode, err)
}
