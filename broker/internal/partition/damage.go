package partition

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/twmb/franz-go/pkg/kerr"
)

// DamageError says that a stored file is missing, or is not what was written.
type DamageError struct {
	File string
	// Position is the first bad byte, or -1 if the file is wrong as a whole.
	Position int64
	Cause    error
}

func (e *DamageError) Error() string {
	if e.Position < 0 {
		return fmt.Sprintf("%s is damaged: %v", e.File, e.Cause)
	}
	return fmt.Sprintf("%s is damaged at byte %d: %v", e.File, e.Position, e.Cause)
}

// Unwrap gives the error its Kafka code.
func (e *DamageError) Unwrap() error { return kerr.CorruptMessage }

// Damaged returns the error for a file or directory that is wrong as a whole.
func Damaged(path, format string, args ...any) error {
	return &DamageError{path, -1, fmt.Errorf(format, args...)}
}

// MissingAsDamage turns the error for a missing path into damage. Other errors,
// such as a lack of permission, say nothing about the data and pass unchanged.
func MissingAsDamage(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return Damaged(path, "it is missing")
	}
	return err
}

// IsDamage reports whether err is or wraps a *DamageError.
func IsDamage(err error) bool {
	_, is := errors.AsType[*DamageError](err)
	return is
}
