package schemas

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Position is a place in a text, counted in characters from 1. The zero value
// means that the place is unknown.
type Position struct {
	Line   int `json:"line,omitempty"`
	Column int `json:"column,omitempty"`
}

// PositionAt returns the position of a byte offset in text.
func PositionAt(text string, offset int) Position {
	before := strings.TrimPrefix(text[:min(max(offset, 0), len(text))], "\ufeff")
	lastLine := before[strings.LastIndexByte(before, '\n')+1:]
	return Position{Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(lastLine) + 1}
}

// SyntaxError is a fault in a schema's text.
type SyntaxError struct {
	Position
	// Reference names the referenced schema that holds the fault, if one does.
	Reference string
	Message   string
}

func (e *SyntaxError) Error() string {
	text := e.Message
	if e.Line > 0 {
		text = fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, text)
	}
	if e.Reference != "" {
		text = fmt.Sprintf("in reference %q: %s", e.Reference, text)
	}
	return text
}

// RecordError says why a record does not fit its schema.
type RecordError struct {
	// Path leads to the field, as in "items[2].sku"; "" is the record itself.
	Path    string
	Message string
}

func (e *RecordError) Error() string {
	if e.Path == "" {
		return e.Message
	}
	return fmt.Sprintf("field %s: %s", e.Path, e.Message)
}
