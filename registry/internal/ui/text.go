package ui

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// visible returns a name in which the characters that a reader would overlook can be
// seen: spaces at its ends or in a row, and whatever else prints nothing.
func visible(name string) string {
	var shown strings.Builder
	for i, r := range name {
		switch {
		case r == ' ' && (i == 0 || i == len(name)-1 || name[i-1] == ' ' || name[i-1] == ':' || name[i+1] == ' '):
			shown.WriteRune('␣')
		case !unicode.IsPrint(r):
			fmt.Fprintf(&shown, "‹%U›", r)
		default:
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

// clip cuts a text to so many characters, and marks the cut.
func clip(most int, text string) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most, text)
}
