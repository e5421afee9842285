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
	CodeAssociationNotFound   = 40410
	CodeIncompatible          = 40901
	CodeResourceAssociated    = 40903
	CodeSubjectAssociated     = 40904
	CodeSubjectOwned          = 40905
	CodeNoLiveVersion         = 40907
	CodeAssociationFrozen     = 40908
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
	CodeInvalidAssociation    = 42212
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

func fail(code int, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// clause words a failure of the log as part of a sentence. Kafka's end in a full stop.
func clause(err error) string { return strings.TrimSuffix(err.Error(), ".") }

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
	return fail(code, "The write was not confirmed: %s.", clause(err))
}
