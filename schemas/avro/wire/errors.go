package wire

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kanon/kanon/schemas"
)

// pathEnds is how much of each end of a long path an error keeps.
const pathEnds = 100

// Errorf returns an error about a value, to which InField, InItem and InKey
// add the place.
func Errorf(format string, args ...any) error {
	return &schemas.RecordError{Message: fmt.Sprintf(format, args...)}
}

// InField returns err as seen from the record that has the named field.
func InField(err error, name string) error { return within(err, name) }

// InItem returns err as seen from the array that has the item.
func InItem(err error, index int) error { return within(err, "["+strconv.Itoa(index)+"]") }

// InKey returns err as seen from the map that has the key.
func InKey(err error, key string) error { return within(err, fmt.Sprintf("[%.64q]", key)) }

func within(err error, path string) error {
	inner, ok := errors.AsType[*schemas.RecordError](err)
	if !ok {
		return &schemas.RecordError{Path: path, Message: err.Error()}
	}
	if inner.Path != "" && inner.Path[0] != '[' {
		path += "."
	}
	path += inner.Path
	if len(path) > 3*pathEnds {
		path = strings.ToValidUTF8(path[:pathEnds]+"…"+path[len(path)-pathEnds:], "")
	}
	return &schemas.RecordError{Path: path, Message: inner.Message}
}

// TooDeep returns the error for a value nested beyond the limit.
func TooDeep() error { return Errorf("the record is nested deeper than the nesting limit allows") }

// NoSymbol returns the error for a value that is not one of an enum's symbols.
func NoSymbol(value, enum string) error {
	return Errorf("%.64q is not a symbol of enum %s", value, enum)
}

// NotOneBranch returns the error for a union that has count branches set.
func NotOneBranch(count int) error { return Errorf("%d branches of the union are set, not one", count) }
