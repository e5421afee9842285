package protorecord

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas"
)

// fault is a *schemas.RecordError in the making. Its path grows from the inside
// as it is passed up, so a record that fits pays nothing for paths.
type fault struct {
	steps   []string
	message string
}

func faultf(format string, args ...any) *fault { return &fault{message: fmt.Sprintf(format, args...)} }

func tooDeep(limits schemas.Limits) *fault {
	return faultf("the record is nested deeper than the limit of %d", limits.RecordDepth)
}

func tooLarge(limits schemas.Limits) *fault {
	return faultf("the record needs more memory than the limit of %d bytes", limits.RecordBytes)
}

func (e *fault) in(f *field) *fault { return e.under("." + cmp.Or(f.extension, string(f.Name()))) }

func (e *fault) at(index any) *fault { return e.under(fmt.Sprintf("[%v]", index)) }

func (e *fault) under(step string) *fault {
	e.steps = append(e.steps, step)
	return e
}

// shownSteps is how much of a long path an error gives.
const shownSteps = 32

func (e *fault) asError() error {
	if e == nil {
		return nil
	}
	slices.Reverse(e.steps)
	if len(e.steps) > shownSteps {
		e.steps = append(e.steps[:shownSteps], "...")
	}
	return &schemas.RecordError{Path: strings.TrimPrefix(strings.Join(e.steps, ""), "."), Message: e.message}
}
