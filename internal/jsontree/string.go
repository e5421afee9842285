package jsontree

import (
	"encoding/json"
	"slices"
	"unicode/utf8"
)

// Schemas travel as JSON strings in which every sixth byte is an escaped quote.
// The loops here are table-driven and copy byte by byte, which suits that.

// escapes maps a byte to the letter that follows its backslash, or to 0.
// unescapes is its inverse, without \u.
var escapes, unescapes = func() (escapes, unescapes [256]byte) {
	for c := range ' ' {
		escapes[c] = 'u'
	}
	for c, letter := range map[byte]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'} {
		escapes[c], unescapes[letter] = letter, c
	}
	unescapes['/'] = '/'
	return escapes, unescapes
}()

// AppendString appends s, which must be UTF-8, as the JSON string that
// Confluent writes: only quotes, backslashes and control characters are escaped.
func AppendString[S string | []byte](dst []byte, s S) []byte {
	const (
		hex   = "0123456789ABCDEF"
		chunk = 64
	)
	dst = append(dst, '"')
	for len(s) > 0 {
		size := min(len(s), chunk)
		dst = slices.Grow(dst, size*len(`\u0000`))
		out, n := dst[:cap(dst)], len(dst)
		for i := range size {
			c := s[i]
			switch letter := escapes[c]; letter {
			case 0:
				out[n] = c
				n++
			case 'u':
				n += copy(out[n:], []byte{'\\', 'u', '0', '0', hex[c>>4], hex[c&15]})
			default:
				out[n], out[n+1] = '\\', letter
				n += 2
			}
		}
		dst, s = out[:n], s[size:]
	}
	return append(dst, '"')
}

// quoted reads the string that starts at the current quote. One without escapes
// shares the parsed text's memory.
func (p *parser) quoted() (string, error) {
	text, start := p.text, p.pos
	end := start + 1
	for end < len(text) && escapes[text[end]] == 0 {
		end++
	}
	content := text[start+1 : end]
	if end == len(text) || text[end] != '"' {
		var err error
		if content, end, err = p.escaped(start); err != nil {
			return "", err
		}
	}
	p.pos = end + 1
	if !utf8.ValidString(text[start+1 : end]) {
		return "", p.fail(start, "the string is not valid UTF-8")
	}
	return content, nil
}

// escaped decodes the string that starts at start, and finds its closing quote.
func (p *parser) escaped(start int) (content string, end int, err error) {
	text, plain := p.text, true
	var buffer [2048]byte
	out := buffer[:0]
	for i := start + 1; i < len(text); i++ {
		c := text[i]
		if escapes[c] != 0 {
			switch {
			case c == '"' && plain:
				return string(out), i, nil
			case c == '"':
				content, err = p.unicodeEscaped(start, i)
				return content, i, err
			case c != '\\':
				return "", 0, p.fail(i, "a string cannot hold the control character %q unescaped", c)
			case i+1 < len(text):
				i++
				c = unescapes[text[i]]
				plain = plain && c != 0
			}
		}
		out = append(out, c)
	}
	return "", 0, p.fail(start, "the string is never closed")
}

// unicodeEscaped decodes a string with \u escapes, or reports a bad escape.
func (p *parser) unicodeEscaped(start, end int) (string, error) {
	var content string
	if err := json.Unmarshal([]byte(p.text[start:end+1]), &content); err != nil {
		return "", p.fail(start, "%v", err)
	}
	return content, nil
}
