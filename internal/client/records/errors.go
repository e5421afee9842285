package records

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/kanon/kanon/serde/rules"
)

// The kinds of error. Package serde exports and documents them.
var (
	ErrBadRecord       = errors.New("bad record")
	ErrOutdated        = errors.New("the program cannot read a valid record")
	ErrMisconfigured   = errors.New("the address is not that of a usable schema registry")
	ErrUnavailable     = errors.New("the schema registry is unavailable")
	ErrNotFound        = errors.New("not found in the schema registry")
	ErrIncompatible    = errors.New("incompatible schema")
	ErrUnauthorized    = errors.New("not authorized by the schema registry")
	ErrUnsupportedRule = errors.New("the schema has a rule that cannot be run")
	ErrTombstone       = errors.New("the record is a tombstone")
)

// ErrNotInSubject means that a schema exists, but not as a live version of the
// subject that a record would belong to. Such an error is also an [ErrNotFound].
var ErrNotInSubject = errors.New("the schema is not registered under the subject")

// KindError makes an error match a sentinel without changing its text.
type KindError struct{ kind, err error }

func (e *KindError) Error() string   { return e.err.Error() }
func (e *KindError) Unwrap() []error { return []error{e.kind, e.err} }

// Mark makes err match kind as well.
func Mark(kind, err error) error { return &KindError{kind, err} }

// Markf returns a new error that matches kind.
func Markf(kind error, format string, args ...any) error {
	return Mark(kind, fmt.Errorf(format, args...))
}

// MarkStatus gives a registry's refusal the kind that its HTTP status stands for.
func MarkStatus(status int, err error) error {
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return Mark(ErrUnauthorized, err)
	case status == http.StatusNotFound:
		return Mark(ErrNotFound, err)
	case status == http.StatusConflict:
		return Mark(ErrIncompatible, err)
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests:
		return Mark(ErrUnavailable, err)
	default:
		return err
	}
}

// Transient reports whether an error says nothing about the schema that was asked
// for, so that it must neither be remembered nor end the use of a cached answer.
func Transient(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrUnauthorized)
}

// abandoned is the error of a caller whose context ended while it waited.
func abandoned(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return Markf(ErrUnavailable, "waiting for the schema registry: %w", ctx.Err())
	}
	return ctx.Err()
}

// ruleFailure gives the error of a rule its kind. The record is at fault unless
// the rule could not run at all, or lacked an answer from a key registry or KMS.
func ruleFailure(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, rules.ErrUnsupported):
		return Mark(ErrUnsupportedRule, err)
	case Transient(err):
		return err
	case ctx.Err() != nil:
		return abandoned(ctx)
	default:
		return Mark(ErrBadRecord, err)
	}
}
