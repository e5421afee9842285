// Package jsonscan finds the ends of JSON tokens in place. Each function takes
// the offset where its token starts and returns the one after it, or Bad.
package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Bad is the offset that stands for a malformed token.
const Bad = -1

// Space skips white space.
func Space(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' && (data[i] == ' ' || data[i] == '\n' || data[i] == '\t' || data[i] == '\r') {
		i++
	}
	return i
}

// At returns the byte at an offset, or 0 beyond the data.
func At(data []byte, i int) byte {
	if uint(i) < uint(len(data)) {
		return data[i]
	}
	return 0
}

// Literal skips a word such as "true".
func Literal(data []byte, i int, word string) int {
	if len(data)-i < len(word) || string(data[i:i+len(word)]) != word {
		return Bad
	}
	return i + len(word)
}

// Plain skips printable ASCII other than quote and backslash, eight bytes at a time.
func Plain(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		if special := (word | (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) & highs; special != 0 {
			return i + bits.TrailingZeros64(special)/8
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] < utf8.RuneSelf && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// String skips a string, which must be UTF-8, and reports whether it has escapes.
func String(data []byte, i int) (end int, escaped bool) {
	if At(data, i) != '"' {
		return Bad, false
	}
	for i++; i != Bad; {
		i = Plain(data, i)
		switch c := At(data, i); {
		case c == '"':
			return i + 1, escaped
		case c == '\\':
			i, escaped = escape(data, i), true
		case c < ' ':
			return Bad, false
		default:
			_, size := utf8.DecodeRune(data[i:])
			if size == 1 {
				return Bad, false
			}
			i += size
		}
	}
	return Bad, false
}

func escape(data []byte, i int) int {
	switch At(data, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for j := i + 2; j < i+6; j++ {
			if c := At(data, j); c-'0' > 9 && c|0x20-'a' > 5 {
				return Bad
			}
		}
		return i + 6
	}
	return Bad
}

// Content returns the text of a string that String accepted. It is part of
// quoted unless there are escapes.
func Content(quoted []byte, escaped bool) []byte {
	if !escaped {
		return quoted[1 : len(quoted)-1]
	}
	return AppendContent(make([]byte, 0, len(quoted)), quoted)
}

// AppendContent appends the text of a string that String accepted. As in
// encoding/json, half of a surrogate pair becomes U+FFFD.
func AppendContent(dst, quoted []byte) []byte {
	rest := quoted[1 : len(quoted)-1]
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			return append(dst, rest...)
		}
		r, size := unescape(rest[i:])
		dst, rest = utf8.AppendRune(append(dst, rest[:i]...), r), rest[i+size:]
	}
}

// unescape returns the character and the size of the escape that text starts with.
func unescape(text []byte) (rune, int) {
	const size = len(`\u0000`)
	if text[1] != 'u' {
		return rune("\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, text[1])]), 2
	}
	r := hexadecimal(text[2:size])
	if utf16.IsSurrogate(r) && bytes.HasPrefix(text[size:], []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, hexadecimal(text[size+2:2*size])); pair != utf8.RuneError {
			return pair, 2 * size
		}
	}
	return r, size
}

func hexadecimal(digits []byte) (r rune) {
	for _, digit := range digits {
		// The low half of a letter's byte is 1 for A or a, and its bit 6 is set.
		r = r<<4 | rune(digit&15+9*(digit>>6))
	}
	return r
}

// Number skips a number. It also returns where the whole part ends and where
// the exponent, with its letter, starts; either is end if nothing follows.
func Number(data []byte, i int) (end, wholeEnd, exponent int) {
	if At(data, i) == '-' {
		i++
	}
	wholeEnd = i + 1
	if At(data, i) != '0' {
		wholeEnd = digits(data, i)
	}
	exponent = wholeEnd
	if At(data, wholeEnd) == '.' {
		exponent = digits(data, wholeEnd+1)
	}
	end = exponent
	if At(data, end)|0x20 == 'e' {
		end++
		if At(data, end) == '+' || At(data, end) == '-' {
			end++
		}
		end = digits(data, end)
	}
	return end, wholeEnd, exponent
}

func digits(data []byte, start int) int {
	i := start
	for i < len(data) && data[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return Bad
	}
	return i
}

// Key skips an object's key, the colon and the space after it.
func Key(data []byte, i int) (key []byte, value int) {
	end, escaped := String(data, i)
	if end == Bad {
		return nil, Bad
	}
	colon := Space(data, end)
	if At(data, colon) != ':' {
		return nil, Bad
	}
	return Content(data[i:end], escaped), Space(data, colon+1)
}

// First skips an opening bracket. It returns the start of the first element, or
// the end of an empty container.
func First(data []byte, i int, closing byte) (next int, more bool) {
	i = Space(data, i+1)
	if At(data, i) == closing {
		return i + 1, false
	}
	return i, true
}

// Next takes the end of an element, which may be Bad. It returns the start of
// the next one, or else the end of the container or Bad.
func Next(data []byte, i int, closing byte) (next int, more bool) {
	if i == Bad {
		return Bad, false
	}
	switch i = Space(data, i); At(data, i) {
	case ',':
		return Space(data, i+1), true
	case closing:
		return i + 1, false
	}
	return Bad, false
}

// AppendCompact appends a document that is known to be well-formed, without the
// white space between its tokens.
func AppendCompact(dst, data []byte) []byte {
	start := 0
	for i := skipCompact(data); i < len(data); {
		switch c := data[i]; {
		case c == '"':
			i, _ = String(data, i)
		case c <= ' ':
			dst = append(dst, data[start:i]...)
			i = Space(data, i)
			start = i
		default:
			i++
		}
	}
	return append(dst, data[start:]...)
}

// skipCompact returns an offset outside of any string, before which a well-formed
// document has no white space between its tokens. It tests eight bytes at a time.
func skipCompact(data []byte) int {
	const ones, lows, highs = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x8080808080808080
	// These mark, in each byte's lowest bit, the bytes that are c and those up to a space.
	equal := func(word, c uint64) uint64 { x := word ^ ones*c; return ^(x&lows + lows | x) & highs >> 7 }
	blank := func(word uint64) uint64 { return ^(word&lows + ones*(0x7f-' ') | word) & highs >> 7 }
	// inString is 1 if a string is open before the word at i.
	outside, inString := 0, uint64(0)
	for i := 0; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		// Each byte of the product counts the quotes up to it, so it is odd in a string.
		quoted := (equal(word, '"') + inString) * ones
		if equal(word, '\\')|blank(word)&^quoted != 0 {
			break
		}
		inString = quoted >> 56 & 1
		if inString == 0 {
			outside = i + 8
		}
	}
	return outside
}

// Scalar returns the end of the string, literal or number that starts at i, or Bad.
func Scalar(data []byte, i int) (end int) {
	switch At(data, i) {
	case '"':
		end, _ = String(data, i)
	case 't':
		end = Literal(data, i, "true")
	case 'f':
		end = Literal(data, i, "false")
	case 'n':
		end = Literal(data, i, "null")
	default:
		end, _, _ = Number(data, i)
	}
	return end
}
