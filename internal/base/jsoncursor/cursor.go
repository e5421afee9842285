// Package jsoncursor reads JSON text from front to back, for encoders that write a
// record while they read it. That is several times as fast as building a tree first.
//
// A cursor never says what is wrong with a text. An encoder that meets anything
// unusual gives up, and encodes the text again from a [jsontree.Value], which decides
// whether the text fits and words the error.
package jsoncursor

import (
	"sync"
	"unsafe"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/base/jsontree"
)

const (
	// MaxDepth is the deepest nesting that an encoder should follow. It may move its
	// output once for each level, to insert a length or to put fields in order.
	MaxDepth = 32
	// keptBytes is the longest text whose buffers are kept for the next one.
	keptBytes = 1 << 20
)

// Cursor is a position in a text. Once it has met malformed text, it finds no more
// keys or values, and Finished reports false.
type Cursor struct {
	text []byte
	pos  int
	// scalar is the value that Scalar returned last.
	scalar jsontree.Value
	// scratch holds the last string that had escapes, or the output that is being sorted.
	scratch []byte
	// spans is a stack with a part for each open object.
	spans []Span
}

var cursors = sync.Pool{New: func() any { return new(Cursor) }}

// New returns a cursor at the first value of a text, which must not change until the
// caller has called Release.
func New(text []byte) *Cursor {
	c := cursors.Get().(*Cursor)
	c.text, c.pos, c.spans = text, jsonscan.Space(text, 0), c.spans[:0]
	return c
}

// Release ends the use of the cursor.
func (c *Cursor) Release() {
	if len(c.text) <= keptBytes && cap(c.scratch) <= keptBytes {
		c.text, c.scalar.Text = nil, ""
		cursors.Put(c)
	}
}

// Finished reports whether all of the text has been read, and was well-formed.
func (c *Cursor) Finished() bool {
	return c.pos != jsonscan.Bad && jsonscan.Space(c.text, c.pos) == len(c.text)
}

// Peek returns the first byte of the next value, or 0 if there is none.
func (c *Cursor) Peek() byte { return jsonscan.At(c.text, c.pos) }

// Enter passes the opening bracket that Peek has shown, and reports whether an
// element follows it.
func (c *Cursor) Enter(closing byte) (more bool) {
	c.pos, more = jsonscan.First(c.text, c.pos, closing)
	return more
}

// Next passes the comma or the closing bracket after an element, and reports whether
// another element follows.
func (c *Cursor) Next(closing byte) (more bool) {
	c.pos, more = jsonscan.Next(c.text, c.pos, closing)
	return more
}

// Key reads a member's key and the colon after it. The key shares memory with the text
// or the cursor, and is valid only until the next key or value is read.
func (c *Cursor) Key() string {
	key := c.quoted()
	if c.pos == jsonscan.Bad {
		return ""
	}
	colon := jsonscan.Space(c.text, c.pos)
	c.pos = jsonscan.Bad
	if jsonscan.At(c.text, colon) == ':' {
		c.pos = jsonscan.Space(c.text, colon+1)
	}
	return key
}

// FirstKey returns the first key of the object that Peek has shown, without moving
// the cursor. It returns "" if the object is empty.
func (c *Cursor) FirstKey() (key string) {
	start := c.pos
	if c.Enter('}') {
		key = c.Key()
	}
	c.pos = start
	return key
}

// Scalar reads a string, a number, a boolean or null, and returns nil for anything
// else. The value is valid as long as a key is.
func (c *Cursor) Scalar() *jsontree.Value {
	v, start := &c.scalar, c.pos
	switch c.Peek() {
	case '"':
		v.Kind, v.Text = jsontree.String, c.quoted()
	case 't':
		v.Kind, v.Text, c.pos = jsontree.Bool, "true", jsonscan.Literal(c.text, start, "true")
	case 'f':
		v.Kind, v.Text, c.pos = jsontree.Bool, "false", jsonscan.Literal(c.text, start, "false")
	case 'n':
		v.Kind, v.Text, c.pos = jsontree.Null, "null", jsonscan.Literal(c.text, start, "null")
	case 0:
		// The text has ended, or was malformed before this value.
		c.pos = jsonscan.Bad
	default:
		c.pos, _, _ = jsonscan.Number(c.text, start)
		if c.pos != jsonscan.Bad {
			v.Kind, v.Text = jsontree.Number, view(c.text[start:c.pos])
		}
	}
	if c.pos == jsonscan.Bad {
		return nil
	}
	return v
}

// quoted reads a string and returns its content.
func (c *Cursor) quoted() string {
	start := c.pos
	end, escaped := jsonscan.String(c.text, start)
	c.pos = end
	switch {
	case end == jsonscan.Bad:
		return ""
	case escaped:
		c.scratch = jsonscan.AppendContent(c.scratch[:0], c.text[start:end])
		return view(c.scratch)
	}
	return view(c.text[start+1 : end-1])
}

// view returns bytes as a string without copying them. The methods that hand out such
// a string say for how long the bytes stay as they are.
func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
