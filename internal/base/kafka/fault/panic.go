package fault

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a panic that Catch has stopped.
type PanicError struct {
	Value any
	// Stack belongs in a log, and not in an answer to a client.
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprintf("hit a bug: %v", e.Value) }

// Catch runs work and returns its error, or a *PanicError if it panics. A panic that
// leaves a goroutine ends the whole process, so every goroutine that works on
// clients' data runs under Catch.
func Catch(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{value, string(debug.Stack())}
		}
	}()
	return work()
}
