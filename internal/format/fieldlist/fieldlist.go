// Package fieldlist collects the rows of Schema.Fields within bounds, for every format.
package fieldlist

import (
	"fmt"

	"github.com/kanon/kanon/schemas"
)

const (
	// maxRepeats bounds the work on types that were listed before. Twenty types
	// that each use the next one twice would otherwise give a million rows.
	maxRepeats = 20_000
	// maxPath is the length of path from which a type's fields are not listed.
	maxPath = 1024
	// maxBytes bounds the nested rows, in which paths and descriptions are repeated.
	maxBytes = 16 << 20
)

// List holds the rows of one schema, whose types are of type T. The zero value is empty.
type List[T comparable] struct {
	Fields []schemas.Field

	listed, open   map[T]bool
	repeats, bytes int
}

// Add appends a row.
func (l *List[T]) Add(field schemas.Field) {
	l.bytes += len(field.Path) + len(field.Type) + len(field.Branch)
	l.Fields = append(l.Fields, field)
}

// Admit reports whether a type with that many fields is to be listed under a
// path. Its first use is, and later ones are until the budget for those is spent.
func (l *List[T]) Admit(t T, fields int, path string) bool {
	if len(path) > maxPath || l.bytes > maxBytes && path != "" {
		return false
	}
	if l.listed[t] {
		l.repeats += 1 + fields
		return l.repeats <= maxRepeats
	}
	if l.listed == nil {
		l.listed = map[T]bool{}
	}
	l.listed[t] = true
	return true
}

// Within runs list, which adds the fields that lie inside a type.
func (l *List[T]) Within(t T, list func()) {
	if l.open == nil {
		l.open = map[T]bool{}
	}
	wasOpen := l.open[t]
	l.open[t] = true
	list()
	l.open[t] = wasOpen
}

// IsOpen reports whether a call of Within for the type is under way. Such a
// type is recursive, and is not listed again inside itself.
func (l *List[T]) IsOpen(t T) bool { return l.open[t] }

// Branch returns the Field.Branch of an alternative that lies within outer, which may be "".
func Branch(outer, name string) string {
	if outer != "" {
		outer += " > "
	}
	return fmt.Sprintf("%.*s", maxPath, outer+fmt.Sprintf("%.200s", name))
}
