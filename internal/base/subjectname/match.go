package subjectname

import "strings"

// Match reports whether text fits a pattern in which * is any run of characters.
// Unlike in path.Match, that includes slashes.
func Match(pattern, text string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	text, found := strings.CutPrefix(text, head)
	if !found || !wild {
		return found && text == ""
	}
	for {
		var part string
		part, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, found = strings.Cut(text, part)
		if !found {
			return false
		}
	}
}
