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

// spelling is how a byte is written in a string: up to two bytes in its low half,
// their number in its top byte, and the bit short. It is 0 for a byte that needs
// \u00XX.
type spelling uint32

const short spelling = 1 << 16

func (s spelling) size() uint { return uint(s >> 24) }

var spellings = func() (table [256]spelling) {
	for c := spelling(' '); c < 256; c++ {
		table[c] = c | short | 1<<24
	}
	for c, letter := range shortEscapes {
		table[c] = '\\' | spelling(letter)<<8 | short | 2<<24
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
	if len(s) < chunk {
		return append(appendSlowly(dst, s), '"')
	}
	for len(s) >= 8 {
		part := s[:min(len(s)&^7, chunk)]
		s, dst = s[len(part):], appendByEights(dst, part)
	}
	return append(appendSlowly(dst, s), '"')
}

// appendByEights escapes at most a chunk, whose length is a multiple of eight. It reads
// eight bytes before it writes any, because on many virtual machines a read waits until
// the places of all earlier writes are known.
func appendByEights[S string | []byte](dst []byte, part S) []byte {
	dst = slices.Grow(dst, 2*chunk+1)
	out, n, all := (*[2*chunk + 1]byte)(dst[len(dst):cap(dst)]), uint(0), short
	put := func(first, second spelling) {
		// The remainder changes no index, and spares the loop its bounds checks.
		binary.LittleEndian.PutUint16(out[n%(2*chunk):], uint16(first))
		n += first.size()
		binary.LittleEndian.PutUint16(out[n%(2*chunk):], uint16(second))
		n += second.size()
	}
	for s := part; len(s) >= 8; s = s[8:] {
		a, b, c, d := spellings[s[0]], spellings[s[1]], spellings[s[2]], spellings[s[3]]
		e, f, g, h := spellings[s[4]], spellings[s[5]], spellings[s[6]], spellings[s[7]]
		all &= a & b & c & d & e & f & g & h
		put(a, b)
		put(c, d)
		put(e, f)
		put(g, h)
	}
	if all == 0 {
		return appendSlowly(dst, part)
	}
	return dst[:len(dst)+int(n)]
}

// appendSlowly suits short strings, which seldom have an escape and are not worth
// reserving room for, and takes the rare \u escapes.
func appendSlowly[S string | []byte](dst []byte, s S) []byte {
	start := 0
	for i := range len(s) {
		switch spelled := spellings[s[i]]; spelled.size() {
		case 0:
			dst, start = fmt.Appendf(append(dst, s[start:i]...), `\u%04X`, s[i]), i+1
		case 2:
			dst, start = binary.LittleEndian.AppendUint16(append(dst, s[start:i]...), uint16(spelled)), i+1
		}
	}
	return append(dst, s[start:]...)
}

// quoted reads the string that starts at the current quote. One without escapes
// shares the parsed text's memory.
func (p *parser) quoted() (string, error) {
	text, start := p.text, p.pos
	end := start + 1
	for end < len(text) && spellings[text[end]].size() == 1 {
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
			room[n] = meanings[pending&1][c]
			if room[n] == 0 {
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
