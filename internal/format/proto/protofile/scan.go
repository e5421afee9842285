package protofile

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kanon/kanon/internal/base/schemalimit"
	"github.com/kanon/kanon/schemas"
)

// expansionLimit bounds the bytes by which indentation, or full names, can
// make a text grow. Both are a product of two things that an author chooses.
const expansionLimit = 128 << 20

const tooExpansive = "the schema's nesting and names would expand to more than 128 MiB"

// scanner reads tokens. After the first fault it acts as if the text had ended,
// so callers need not check each step.
type scanner struct {
	text, lineEnd string
	pos           int
	depth         int
	limits        *schemalimit.Budget
	// standard is set after an edition statement. Numbers and strings are then
	// read by protoc's rules, as there is no stored text of Confluent's to match.
	standard    bool
	indentation int
	err         error
}

func syntaxError(text string, offset int, format string, args ...any) *schemas.SyntaxError {
	return &schemas.SyntaxError{Position: schemas.PositionAt(text, offset), Message: fmt.Sprintf(format, args...)}
}

func (s *scanner) failAt(offset int, format string, args ...any) {
	if s.err == nil {
		s.err = syntaxError(s.text, offset, format, args...)
	}
	s.pos = len(s.text)
}

// expected reports that the next token is not the wanted one.
func (s *scanner) expected(wanted string) {
	found := "the end of the text"
	if rest := s.text[s.next():]; rest != "" {
		_, size := utf8.DecodeRuneInString(rest)
		found = fmt.Sprintf("%.40q", rest[:max(size, wordLength(rest, true))])
	}
	s.failAt(s.pos, "expected %s but found %s", wanted, found)
}

// next skips spaces and comments, and returns the offset of the next token.
func (s *scanner) next() int {
	for s.pos < len(s.text) {
		switch s.text[s.pos] {
		case ' ', '\t', '\r', '\n', '\f', '\v':
			s.pos++
		case '/':
			if !strings.HasPrefix(s.text[s.pos:], "//") && !strings.HasPrefix(s.text[s.pos:], "/*") {
				return s.pos
			}
			s.skipComment()
		default:
			return s.pos
		}
	}
	return s.pos
}

func (s *scanner) skipComment() {
	switch rest := s.text[s.pos:]; {
	case strings.HasPrefix(rest, "//"):
		line, _, _ := strings.Cut(rest, s.lineEnd)
		s.pos += len(line)
	case strings.HasPrefix(rest, "/*"):
		if end := strings.Index(rest[2:], "*/"); end >= 0 {
			s.pos += end + len("/**/")
		} else {
			s.failAt(s.pos, "the comment is never closed")
		}
	default:
		s.failAt(s.pos, "a comment must start with // or /*")
	}
}

// trailingComment reads a comment that starts on the current line.
func (s *scanner) trailingComment() string {
	rest := strings.TrimLeft(s.text[s.pos:], " \t")
	if !strings.HasPrefix(rest, "/") {
		return ""
	}
	start := len(s.text) - len(rest)
	s.pos = start
	s.skipComment()
	return s.text[start:s.pos]
}

// peek returns the first byte of the next token, or 0 at the end.
func (s *scanner) peek() byte {
	if s.next() == len(s.text) {
		return 0
	}
	return s.text[s.pos]
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) require(c byte) {
	if !s.take(c) {
		s.expected(strconv.Quote(string(c)))
	}
}

// descend counts one level of nesting, which the caller takes off again.
func (s *scanner) descend() {
	s.depth++
	if s.depth > s.limits.SchemaDepth {
		s.failAt(s.pos, "%s", s.limits.TooDeep())
	}
}

// countPart counts a statement, an option or an item of a list against the limit.
func (s *scanner) countPart() {
	if !s.limits.TakePart() {
		s.failAt(s.pos, "%s", s.limits.TooManyParts())
	}
}

// block calls element until the closing bracket.
func (s *scanner) block(opening, closing byte, element func()) {
	s.require(opening)
	s.descend()
	for s.err == nil {
		before := s.pos
		if s.take(closing) {
			break
		}
		s.countPart()
		s.indentation += 2 * s.depth
		switch {
		case s.pos == len(s.text):
			s.expected(strconv.Quote(string(closing)))
		case s.indentation > expansionLimit:
			s.failAt(s.pos, tooExpansive)
		default:
			s.pos = before // element may want the comments
			element()
		}
	}
	s.depth--
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func wordLength(text string, dots bool) int {
	for i := range len(text) {
		c := text[i]
		if letter := 'a' <= c|0x20 && c|0x20 <= 'z'; !letter && !isDigit(c) && c != '_' && c != '-' && (c != '.' || !dots) {
			return i
		}
	}
	return len(text)
}

func isWord(text string) bool { return text != "" && wordLength(text, true) == len(text) }

// word reads a name or a number; what names it for an error.
func (s *scanner) word(what string) string { return s.wordPart(what, true) }

func (s *scanner) wordPart(what string, dots bool) string {
	start := s.next()
	s.pos += wordLength(s.text[start:], dots)
	if s.pos == start {
		s.expected(what)
		return ""
	}
	return s.text[start:s.pos]
}

// takeWord reads the next word if it is the given one.
func (s *scanner) takeWord(word string) bool {
	rest := s.text[s.next():]
	if !strings.HasPrefix(rest, word) || wordLength(rest, true) != len(word) {
		return false
	}
	s.pos += len(word)
	return true
}

// number reads a number with its sign. It drops the plus of an exponent, which
// Confluent's grammar does not have.
func (s *scanner) number() string {
	text := s.word("a number")
	if text == "-" && wordLength(s.text[s.next():], true) > 0 {
		text += s.word("a number")
	}
	if strings.HasSuffix(strings.ToLower(text), "e") && strings.HasPrefix(s.text[s.pos:], "+") {
		s.pos++
		text += s.word("an exponent")
	}
	return text
}

func (s *scanner) integer() (int32, Span) {
	start := s.next()
	digits, base := s.number(), 10
	if s.standard || strings.ContainsAny(digits, "xX") {
		base = 0 // the prefix decides
	}
	number, err := strconv.ParseInt(digits, base, 32)
	if err != nil {
		s.pos = start
		s.expected("a 32-bit integer")
	}
	return int32(number), Span{start, s.pos}
}

func (s *scanner) atString() bool { return s.peek() == '"' || s.peek() == '\'' }

// standardString reads a string by protoc's rules, under which it may hold any bytes.
func (s *scanner) standardString() value {
	start := s.next()
	var pieces []string
	for s.atString() {
		from, quote := s.pos, s.text[s.pos]
		for s.pos++; s.pos < len(s.text) && s.text[s.pos] != quote; s.pos++ {
			if s.text[s.pos] == '\\' {
				s.pos++
			}
		}
		s.pos = min(s.pos+1, len(s.text))
		pieces = append(pieces, s.text[from:s.pos])
	}
	literal := strings.Join(pieces, " ")
	// The text format has the same strings, except for a capital X in an escape.
	var decoded wrapperspb.BytesValue
	if prototext.Unmarshal([]byte("value: "+lowerHexEscapes.Replace(literal)), &decoded) != nil {
		s.failAt(start, "the string is never closed, or has an unknown escape")
	}
	return value{kind: stringValue, text: string(decoded.GetValue()), literal: literal}
}

var lowerHexEscapes = strings.NewReplacer(`\\`, `\\`, `\X`, `\x`)

// quoted reads a string, joining adjacent ones.
func (s *scanner) quoted() string {
	if !s.atString() {
		s.expected("a quoted string")
	}
	var out []byte
	for s.atString() {
		start, quote := s.pos, s.text[s.pos]
		for s.pos++; s.pos < len(s.text) && s.text[s.pos] != quote; {
			c := s.text[s.pos]
			s.pos++
			if c == '\\' && s.pos < len(s.text) {
				out = s.appendEscape(out)
			} else {
				out = append(out, c)
			}
		}
		if s.pos == len(s.text) {
			s.failAt(start, "the string is never closed")
		} else {
			s.pos++
		}
	}
	if !utf8.Valid(out) {
		s.failAt(s.pos, "the string before this place is not UTF-8")
	}
	return string(out)
}

// appendEscape reads what follows a backslash. A number gives the character of
// that code, and an unknown letter gives itself.
func (s *scanner) appendEscape(out []byte) []byte {
	c := s.text[s.pos]
	digits, width, base := "01234567", 3, 8
	if c == 'x' || c == 'X' {
		digits, width, base = "0123456789abcdefABCDEF", 2, 16
		s.pos++
	} else if c < '0' || c > '7' {
		s.pos++
		if i := strings.IndexByte("abfnrtv", c); i >= 0 {
			c = "\a\b\f\n\r\t\v"[i]
		}
		return append(out, c)
	}
	window := s.text[s.pos:min(s.pos+width, len(s.text))]
	length := len(window) - len(strings.TrimLeft(window, digits))
	code, err := strconv.ParseUint(window[:length], base, 16)
	s.pos += length
	if err != nil {
		s.failAt(s.pos, `expected a hexadecimal digit after \x`)
	}
	return utf8.AppendRune(out, rune(code))
}
