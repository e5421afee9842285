// Package excerpt shortens users' text for a message or a table.
package excerpt

import "fmt"

// Of returns the text, or its first most characters and "..." if it has more.
func Of(text string, most int) string {
	start := fmt.Sprintf("%.*s", most, text)
	if len(start) < len(text) {
		return start + "..."
	}
	return text
}
