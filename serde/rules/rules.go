// Package rules is what the executors and actions of data contracts are written
// against. It runs nothing by itself: the executors live in the packages below
// this one, so that a program compiles only the engines that it uses.
//
// Rules work on encoded records. An executor is asked once for each rule, schema
// and topic to compile a function from one record body to the next, and that
// function then runs for every record. The program's own value is never changed.
package rules

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/schemas/contract"
)

// Mode is the direction in which a rule runs.
type Mode string

// The directions. A rule whose own mode is WRITEREAD or UPDOWN runs in two of them.
const (
	Write     Mode = contract.Write
	Read      Mode = contract.Read
	Upgrade   Mode = contract.Upgrade
	Downgrade Mode = contract.Downgrade
)

// Executor runs the rules of one type.
type Executor interface {
	// Type is the type of the rules that it runs, such as "CEL".
	Type() string
	// Compile prepares one rule for one direction and schema. It must not wait
	// for the network: that belongs in the Func. If it returns an error, the rule
	// fails with that error for every record. A nil Func skips the rule.
	Compile(*Context) (Func, error)
}

// Func runs a rule on the body of one record, which is what follows the frame's
// schema ID and message indexes. It is called concurrently, and must neither
// change nor keep body. A transform returns the new body. A condition returns
// [ErrFalse] if it does not hold, and its body is ignored.
type Func func(ctx context.Context, body []byte) ([]byte, error)

// Action is what a rule's onSuccess or onFailure names. ERROR and NONE are built in.
type Action interface {
	// Type is the name by which rules ask for the action, such as "DLQ".
	Type() string
	// Run is called concurrently. If it returns an error, the record fails with
	// it. Otherwise the record goes on to the next rule, even after a failure.
	Run(ctx context.Context, event Event) error
}

// Event tells an [Action] how a rule ended. The action must not change its
// bytes, and must copy what it keeps.
type Event struct {
	*Context
	// Err says why the rule failed, and is nil if it passed.
	Err error
	// Original is the body before any rule ran on a write, and the whole key or
	// value as it was received on a read.
	Original []byte
	// Record is the Kafka record, or nil if the caller gave only a key or value.
	Record *kgo.Record
}

var (
	// ErrFalse is the error of a condition that does not hold.
	ErrFalse = errors.New("the condition is false")
	// ErrUnsupported means that a rule names a type or an action for which the
	// program has set nothing up.
	ErrUnsupported = errors.New("the rule cannot be run")
)

// Error reports the rule that failed a record.
type Error struct {
	Rule string
	Mode Mode
	// Err is the cause. It is nil if the rule passed and its onSuccess is ERROR.
	Err error
}

func (e *Error) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("rule %q passed, and its onSuccess action refuses the record", e.Rule)
	}
	return fmt.Sprintf("rule %q failed: %v", e.Rule, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }
