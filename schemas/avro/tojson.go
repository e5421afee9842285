package avro

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// AppendJSON prints Avro's JSON encoding as Confluent's console consumer does,
// which leaves out the wrapper of a top-level union.
func (c *codec) AppendJSON(dst, body []byte, options schemas.JSONOptions) ([]byte, error) {
	w := jsonWriter{Reader: wire.NewReader(body, c.schema.limits), readable: options.Readable}
	w.end = len(dst) + min(c.schema.limits.RecordBytes, math.MaxInt-len(dst))
	s := c.root
	switch s.kind {
	case Bytes:
		return w.bytes(dst, s.node, body), nil
	case Union:
		i := w.Index(len(s.parts))
		if i < 0 {
			return dst, w.Err()
		}
		s = s.parts[i].shape
	}
	out, err := w.value(dst, s)
	if err == nil && options.RefuseTrailing {
		err = refuseTrailing(&w.Reader)
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

type jsonWriter struct {
	wire.Reader
	readable bool
	// end is the length at which the output passes the memory limit.
	end int
}

func tooBig() error {
	return wire.Errorf("the record needs more memory than the limit for one record allows")
}

func (w *jsonWriter) value(dst []byte, s *shape) ([]byte, error) {
	switch s.kind {
	case Null:
		dst = append(dst, "null"...)
	case Boolean:
		dst = strconv.AppendBool(dst, w.Bool())
	case Int:
		dst = w.integer(dst, s.node, int64(w.Int()))
	case Long:
		dst = w.integer(dst, s.node, w.Long())
	case Float:
		if f := w.Float(); w.readable {
			dst = appendDouble(dst, shortFloat(f))
		} else {
			dst = appendDouble(dst, float64(f))
		}
	case Double:
		dst = appendDouble(dst, w.Double())
	case String:
		dst = appendText(dst, w.View())
	case Bytes:
		dst = w.bytes(dst, s.node, w.View())
	case Fixed:
		dst = w.bytes(dst, s.node, w.Fixed(s.node.Size))
	case Enum:
		if i := w.Index(len(s.symbols)); i >= 0 {
			dst = append(dst, s.symbols[i]...)
		}
	case Union:
		return w.union(dst, s)
	case Record:
		return w.record(dst, s)
	default:
		return w.items(dst, s)
	}
	return dst, w.Err()
}

func (w *jsonWriter) integer(dst []byte, n *Node, value int64) []byte {
	if w.readable && n.timeForm() != "" {
		if out, ok := appendTime(dst, n.timeForm(), value); ok {
			return out
		}
	}
	return strconv.AppendInt(dst, value, 10)
}

func (w *jsonWriter) bytes(dst []byte, n *Node, value []byte) []byte {
	if w.readable && n.Logical != "" && w.Err() == nil {
		if out, ok := appendLogicalBytes(dst, n, value); ok {
			return out
		}
	}
	return appendLatin1(dst, value)
}

func (w *jsonWriter) union(dst []byte, s *shape) ([]byte, error) {
	i := w.Index(len(s.parts))
	if i < 0 {
		return dst, w.Err()
	}
	branch := &s.parts[i]
	if w.readable || branch.kind == Null {
		return w.value(dst, branch.shape)
	}
	dst, err := w.value(append(dst, branch.lead...), branch.shape)
	return append(dst, '}'), err
}

func (w *jsonWriter) record(dst []byte, s *shape) (_ []byte, err error) {
	if !w.Enter() {
		return dst, w.Err()
	}
	if len(s.parts) == 0 {
		dst = append(dst, '{')
	}
	for i := range s.parts {
		field := &s.parts[i]
		if dst, err = w.value(append(dst, field.lead...), field.shape); err != nil {
			return dst, wire.InField(err, field.name)
		}
	}
	w.Leave()
	if len(dst) > w.end {
		return dst, tooBig()
	}
	return append(dst, '}'), nil
}

func (w *jsonWriter) items(dst []byte, s *shape) (_ []byte, err error) {
	if !w.Enter() {
		return dst, w.Err()
	}
	brackets := "[]"
	if s.kind == Map {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for index, count := 0, s.block(&w.Reader); count > 0; count = s.block(&w.Reader) {
		for ; count > 0; index, count = index+1, count-1 {
			dst = separate(dst, index)
			key := s.key(&w.Reader)
			if s.kind == Map {
				dst = append(appendText(dst, key), ':')
			}
			if dst, err = w.value(dst, s.elem); err != nil {
				return dst, inItem(err, index, key)
			}
			if len(dst) > w.end {
				return dst, tooBig()
			}
		}
	}
	w.Leave()
	return append(dst, brackets[1]), w.Err()
}

// plain reports whether text is ASCII that JSON need not escape. It tests eight
// bytes at a time.
func plain(text []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	if len(text) < 8 {
		for _, c := range text {
			if c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
				return false
			}
		}
		return true
	}
	// Among ASCII bytes, only a control character or a match makes a
	// subtraction borrow, which sets a high bit.
	special := func(x uint64) uint64 { return x | (x - ones*' ') | ((x ^ ones*'"') - ones) | ((x ^ ones*'\\') - ones) }
	found := special(binary.LittleEndian.Uint64(text[len(text)-8:]))
	for ; len(text) > 8; text = text[8:] {
		found |= special(binary.LittleEndian.Uint64(text))
	}
	return found&highs == 0
}

// appendText appends a JSON string, with U+FFFD for bytes that are not UTF-8.
func appendText(dst, text []byte) []byte {
	switch {
	case plain(text):
		return append(append(append(dst, '"'), text...), '"')
	case utf8.Valid(text):
		return jsontree.AppendString(dst, text)
	default:
		return jsontree.AppendString(dst, string(bytes.Runes(text)))
	}
}

// appendLatin1 appends a JSON string with one code point for each byte.
func appendLatin1(dst, value []byte) []byte {
	var small [128]byte
	text := small[:0]
	for _, b := range value {
		text = utf8.AppendRune(text, rune(b))
	}
	return jsontree.AppendString(dst, text)
}
