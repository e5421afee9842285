package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// The error_code values of the REST API. The first three digits are the HTTP status.
const (
	CodeForbidden             = 40301
	CodeSubjectNotFound       = 40401
	CodeVersionNotFound       = 40402
	CodeSchemaNotFound        = 40403
	CodeSubjectSoftDeleted    = 40404
	CodeSubjectNotSoftDeleted = 40405
	CodeVersionSoftDeleted    = 40406
	CodeVersionNotSoftDeleted = 40407
	CodeNoConfig              = 40408
	CodeNoMode                = 40409
	CodeIncompatible          = 40901
	CodeInvalidSchema         = 42201
	CodeInvalidVersion        = 42202
	CodeInvalidLevel          = 42203
	CodeInvalidMode           = 42204
	CodeNotPermitted          = 42205
	CodeReferenced            = 42206
	CodeInvalidSubject        = 42208
	CodeTooLarge              = 42209
	CodeInvalidRuleSet        = 42210
	CodeContextNotEmpty       = 42211
	CodeStoreError            = 50001
	CodeStoreTimeout          = 50002
	CodeNoLeader              = 50004
	CodeOverloaded            = 50301
)

// Error is a refusal with its error_code.
type Error struct {
	Code    int
	Message string
	// Verdict explains a refusal with CodeIncompatible.
	Verdict *Verdict
}

func (e *Error) Error() string { return e.Message }

// fail leaves out the format's full stop after a cause that brings its own.
func fail(code int, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if strings.HasSuffix(format, "%v.") && strings.HasSuffix(message, "..") {
		message = message[:len(message)-1]
	}
	return &Error{Code: code, Message: message}
}

// statusOf returns a refusal's HTTP status, or 0 for any other error.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code / 100
	}
	return 0
}

func subjectNotFound(subject string) error {
	return fail(CodeSubjectNotFound, "Subject '%s' not found.", subject)
}

func versionNotFound(number int) error {
	return fail(CodeVersionNotFound, "Version %d not found.", number)
}

// logError gives a failure of the Log its code. A *NotLeaderError stays as it is.
func logError(err error) error {
	if _, elsewhere := errors.AsType[*NotLeaderError](err); elsewhere || err == nil {
		return err
	}
	code := CodeStoreError
	switch {
	case errors.Is(err, ErrTooLarge):
		code = CodeTooLarge
	case errors.Is(err, ErrNoLeader):
		code = CodeNoLeader
	case errors.Is(err, context.DeadlineExceeded):
		code = CodeStoreTimeout
	}
	return fail(code, "The write was not confirmed: %v.", err)
}
