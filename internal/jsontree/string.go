package jsontree

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"
)

// Schemas travel as JSON strings in which every sixth byte is an escaped quote.
// A branch on each of those would be mispredicted, so the loops here look every
// byte up in a table and branch only on what is rare.

var shortEscapes = map[byte]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// spelling is how a byte is written in a string: size bytes of pair, or with
// size 0 as \u00XX.
type spelling struct{ pair, size uint16 }

var spellings = func() (table [256]spelling) {
	for c := uint16(' '); c < 256; c++ {
		table[c] = spelling{c, 1}
	}
	for c, letter := range shortEscapes {
		table[c] = spelling{'\\' | uint16(letter)<<8, 2}
	}
	return table
}()

// meanings gives what a byte stands for, on its own and after a backslash. It is
// 0 for the closing quote, and for whatever needs a closer look.
var meanings = func() (table [2][256]byte) {
	for c := ' '; c < 256; c++ {
		table[0][c] = byte(c)
	}
	for c, letter := range shortEscapes {
		table[1][letter] = c
	}
	table[0]['"'], table[1]['/'] = 0, '/'
	return table
}()

// chunk is how many bytes the loops take between checks for room.
const chunk = 256

// AppendString appends s, which must be UTF-8, as the JSON string that
// Confluent writes: only quotes, backslashes and control characters are escaped.
func AppendString[S string | []byte](dst []byte, s S) []byte {
	dst = append(dst, '"')
	for len(s) > 0 {
		part := s[:min(len(s), chunk)]
		dst = slices.Grow(dst, 2*len(part))
		out, n, i := dst[:cap(dst)], len(dst), 0
		for ; i < len(part) && spellings[part[i]].size > 0; i++ {
			spelled := spellings[part[i]]
			binary.LittleEndian.PutUint16(out[n:], spelled.pair)
			n += int(spelled.size)
		}
		if dst = out[:n]; i < len(part) {
			dst = fmt.Appendf(dst, `\u%04X`, part[i])
			i++
		}
		s = s[i:]
	}
	return append(dst, '"')
}

// quoted reads the string that starts at the current quote. One without escapes
// shares the parsed text's memory.
func (p *parser) quoted() (string, error) {
	text, start := p.text, p.pos
	end := start + 1
	for end < len(text) && spellings[text[end]].size == 1 {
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
	var buffer [4096]byte
	out, pending := buffer[:0], 0 // pending is 1 after a backslash that starts an escape.
	for end = start + 1; end < len(p.text); {
		part := p.text[end:min(end+chunk, len(p.text))]
		out = slices.Grow(out, len(part))
		room, n := out[:cap(out)], len(out)
		for i := range len(part) {
			c := part[i]
			if room[n] = meanings[pending&1][c]; room[n] == 0 {
				if c == '"' {
					return string(room[:n]), end + i, nil
				}
				return p.unusual(start)
			}
			backslash := 0
			if c == '\\' {
				backslash = 1
			}
			pending = backslash &^ pending
			n += 1 - pending
		}
		out, end = room[:n], end+len(part)
	}
	return p.unusual(start)
}

// unusual does the same for a string with \u escapes, or says what is wrong.
func (p *parser) unusual(start int) (content string, end int, err error) {
	for end = start + 1; end < len(p.text); end++ {
		switch c := p.text[end]; {
		case c == '\\':
			end++
		case c < ' ':
			return "", 0, p.fail(end, "a string cannot hold the control character %q unescaped", c)
		case c == '"':
			var decoded string
			if err := json.Unmarshal([]byte(p.text[start:end+1]), &decoded); err != nil {
				return "", 0, p.fail(start, "%v", err)
			}
			return decoded, end, nil
		}
	}
	return "", 0, p.fail(start, "the string is never closed")
}
