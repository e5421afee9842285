// Package fault pairs Kafka's error codes with messages for the client.
package fault

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

type refusal struct {
	kind    *kerr.Error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }

// New returns an error that has kind's code and its own message.
func New(kind *kerr.Error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

// Code returns the code to send for err. An error without one came from the disk.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if kind, ok := errors.AsType[*kerr.Error](err); ok {
		return kind.Code
	}
	return kerr.KafkaStorageError.Code
}

// maxMessage keeps a message that quotes its input within a protocol string.
const maxMessage = 2000

// Message returns the text to send for err, or nil. The text of a disk error,
// which names files, stays in the broker's log.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*kerr.Error](err); !ok {
		return new("the broker cannot use its disk; its log says why")
	}
	return new(fmt.Sprintf("%.*s", maxMessage, err))
}
