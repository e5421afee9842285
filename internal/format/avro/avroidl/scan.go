package avroidl

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/kanon/kanon/internal/base/javafloat"
	"github.com/kanon/kanon/internal/base/jsontree"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	// wordToken is a keyword or an identifier, with any backquotes.
	wordToken
	stringToken
	numberToken
	// signToken is any other character.
	signToken
)

type token struct {
	kind   tokenKind
	text   string
	offset int
	// doc is the last documentation comment before the token, with its delimiters.
	doc string
}

func (t token) String() string {
	if t.kind == endToken {
		return "the end of the file"
	}
	return strconv.Quote(t.text[:min(len(t.text), 60)])
}

const namePart = "(?:`[_\\pL][_\\pL\\pN\\pM]*`|[_\\pL][_\\pL\\pN\\pM]*)"

var tokenPatterns = []struct {
	kind    tokenKind
	pattern *regexp.Regexp
}{
	{wordToken, regexp.MustCompile(`^` + namePart + `(?:[.-]` + namePart + `)*`)},
	{stringToken, regexp.MustCompile(`^"(?:[^"\\\n]|\\.)*"`)},
	{numberToken, regexp.MustCompile(`^[+-]?(?:NaN|Infinity|\.?\d(?:[eEpP][+-]|[\w.])*)`)},
	{signToken, regexp.MustCompile(`^.`)},
}

// scan returns the first token at or after an offset. A comment that never ends
// gives the sign "/*", which no rule of the grammar takes.
func scan(text string, offset int) token {
	var doc string
	for {
		rest := strings.TrimLeft(text[offset:], " \t\r\n\f")
		offset = len(text) - len(rest)
		switch {
		case rest == "" || rest[0] == '\x1a':
			return token{kind: endToken, offset: offset}
		case strings.HasPrefix(rest, "//"):
			line, _, _ := strings.Cut(rest, "\n")
			offset += len(line)
		case strings.HasPrefix(rest, "/*"):
			body, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				return token{kind: signToken, text: "/*", offset: offset}
			}
			if strings.HasPrefix(body, "*") {
				doc = rest[:len(body)+4]
			}
			offset += len(body) + 4
		default:
			for _, candidate := range tokenPatterns {
				if match := candidate.pattern.FindString(rest); match != "" {
					return token{candidate.kind, match, offset, doc}
				}
			}
		}
	}
}

// docText returns the text of a documentation comment. The stars that start every
// line are removed, or else the indentation that all later lines share.
func docText(comment string) string {
	text := strings.TrimFunc(comment[3:len(comment)-2], func(c rune) bool { return c <= ' ' })
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for _, stars := range []string{"**", "*"} {
		if bare := withoutStars(lines, stars); bare != nil {
			return strings.Join(bare, "\n")
		}
	}
	if len(lines) == 1 {
		return text
	}
	indent := strings.TrimSuffix(lines[1], strings.TrimLeft(lines[1], " \t"))
	for _, line := range lines[2:] {
		for !strings.HasPrefix(line, indent) {
			indent = indent[:len(indent)-1]
		}
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), "\n"+indent, "\n")
}

// withoutStars returns nil unless every line starts with the stars.
func withoutStars(lines []string, stars string) []string {
	bare := make([]string, len(lines))
	for i, line := range lines {
		rest, found := strings.CutPrefix(strings.TrimLeft(line, " \t"), stars)
		if !found {
			return nil
		}
		if rest != "" && (rest[0] == ' ' || rest[0] == '\t') {
			rest = rest[1:]
		}
		bare[i] = rest
	}
	return bare
}

var escapes = regexp.MustCompile(`(?:\\u[[:xdigit:]]{4})+|\\[0-3][0-7]{2}|\\[0-7]{1,2}|\\.`)

// unquote reads a string literal with Java's escapes, and reports whether it knew them all.
func unquote(literal string) (string, bool) {
	known := true
	text := escapes.ReplaceAllStringFunc(literal[1:len(literal)-1], func(escape string) string {
		if i := strings.IndexByte(`nrbft\'"`, escape[1]); i >= 0 {
			return "\n\r\b\f\t\\'\""[i : i+1]
		}
		parts, base := []string{escape[1:]}, 8
		if escape[1] == 'u' {
			parts, base = strings.Split(escape[2:], `\u`), 16
		}
		var units []uint16
		for _, digits := range parts {
			unit, err := strconv.ParseUint(digits, base, 16)
			units, known = append(units, uint16(unit)), known && err == nil
		}
		return string(utf16.Decode(units))
	})
	return text, known
}

// number reads one of Java's number literals, or returns nil.
func number(literal string) *jsontree.Value {
	if n, err := strconv.ParseInt(strings.TrimRight(literal, "lL"), 0, 64); err == nil {
		return &jsontree.Value{Kind: jsontree.Number, Text: strconv.FormatInt(n, 10)}
	}
	if strings.HasSuffix(literal, "NaN") || strings.HasSuffix(literal, "Infinity") {
		// JSON has no such numbers, so Avro writes them as strings.
		return str(strings.NewReplacer("+", "", "-N", "N").Replace(literal))
	}
	f, err := strconv.ParseFloat(strings.TrimRight(literal, "fFdD"), 64)
	if err != nil || !strings.ContainsAny(literal, ".eEpPfFdD") {
		return nil
	}
	return &jsontree.Value{Kind: jsontree.Number, Text: string(javafloat.Append(nil, f, 64))}
}
