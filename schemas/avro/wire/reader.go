package wire

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	"github.com/kanon/kanon/schemas"
)

// textWindow is how much input Text copies at once. The strings inside one
// window share its memory, so it is also the most that a short string retains.
const textWindow = 1024

// Reader reads the values of one record. Its first error sticks: from then on
// every method returns a zero value, so a caller need only check Err at the
// end and in loops.
type Reader struct {
	data   []byte
	pos    int
	err    error
	depth  int // levels left
	memory int // bytes left
	// spare is how many bytes of unused room the value's slices and maps may still keep.
	spare int
	// text is a copy of a part of the input that starts at textStart, or after Borrow
	// the input itself.
	text      string
	textStart int
	borrows   bool
}

// NewReader returns a reader of data, bound by the record limits.
func NewReader(data []byte, limits schemas.Limits) Reader {
	var r Reader
	r.Reset(data, &limits)
	return r
}

// Reset makes r what NewReader returns. It sets one field at a time, which costs much
// less than replacing a whole Reader while the garbage collector runs.
func (r *Reader) Reset(data []byte, limits *schemas.Limits) {
	r.data, r.pos, r.err = data, 0, nil
	r.depth, r.memory, r.spare = limits.RecordDepth, limits.RecordBytes, 0
	r.text, r.textStart, r.borrows = "", 0, false
	if r.depth == 0 {
		r.depth = defaults.RecordDepth
	}
	if r.memory == 0 {
		r.memory = defaults.RecordBytes
	}
}

var defaults = schemas.Limits{}.WithDefaults()

// Borrow makes the strings and bytes that r returns parts of the input, which must
// not change while they are in use. It comes before the first read.
func (r *Reader) Borrow() {
	r.borrows, r.spare = true, r.memory
	r.borrowText()
}

func (r *Reader) borrowText() {
	r.text, r.textStart = unsafe.String(unsafe.SliceData(r.data), len(r.data)), 0
}

// Err returns the first error, if there was one.
func (r *Reader) Err() error { return r.err }

// Fail stops the reader with err, unless it has stopped already.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.pos, r.depth, r.memory = len(r.data), -1, -1
}

// Rest returns the bytes that have not been read.
func (r *Reader) Rest() []byte { return r.data[r.pos:] }

//go:noinline
func (r *Reader) fail(message string) {
	if r.err == nil {
		r.Fail(&schemas.RecordError{Message: message})
	}
}

// These are made once, so that the methods that fail with them can be inlined.
var (
	errTruncated = Errorf("the record ends too early")
	errBoolean   = Errorf("a boolean is neither 0 nor 1")
)

// Enter steps into a record, array or map, and reports whether reading may go
// on. If so, the caller calls Leave afterwards.
func (r *Reader) Enter() bool {
	r.depth--
	if r.depth >= 0 {
		return true
	}
	return r.tooDeep()
}

//go:noinline
func (r *Reader) tooDeep() bool {
	r.Fail(TooDeep())
	return false
}

// Leave undoes Enter.
func (r *Reader) Leave() { r.depth++ }

// Charge counts size bytes against the record's memory limit, and reports
// whether reading may go on. Callers charge before they allocate.
func (r *Reader) Charge(size int) bool {
	r.memory -= size
	if r.memory >= 0 {
		return true
	}
	return r.tooBig()
}

//go:noinline
func (r *Reader) tooBig() bool {
	r.fail("the record needs more memory than the limit for one record allows")
	return false
}

// Detour runs read on other input, such as a field's default, under what is
// left of the limits. A reader that borrows takes strings from that input too. It
// copies bytes, since a program may change those and many records share a default.
func (r *Reader) Detour(data []byte, read func()) {
	if r.err != nil {
		return
	}
	saved := *r
	r.data, r.pos, r.text, r.textStart, r.borrows = data, 0, "", 0, false
	if saved.borrows {
		r.borrowText()
	}
	read()
	if r.err == nil {
		r.data, r.pos, r.text, r.textStart, r.borrows = saved.data, saved.pos, saved.text, saved.textStart, saved.borrows
	}
}

// Bool reads a boolean.
func (r *Reader) Bool() bool {
	err := errTruncated
	if r.pos < len(r.data) {
		if b := r.data[r.pos]; b <= 1 {
			r.pos++
			return b == 1
		}
		err = errBoolean
	}
	r.Fail(err)
	return false
}

// Int reads an int.
func (r *Reader) Int() int32 {
	start := r.pos
	if uint(start) < uint(len(r.data)) && r.data[start] < 0x80 {
		b := int32(r.data[start])
		r.pos++
		return b>>1 ^ -(b & 1)
	}
	value := r.Long()
	if value != int64(int32(value)) || r.pos-start > binary.MaxVarintLen32 {
		r.fail("an int is longer than 32 bits")
		return 0
	}
	return int32(value)
}

// Long reads a long.
func (r *Reader) Long() int64 {
	var u uint64
	data := r.data
	for pos, shift := r.pos, uint(0); uint(pos) < uint(len(data)); pos, shift = pos+1, shift+7 {
		b := data[pos]
		if shift == 63 && b > 1 {
			r.fail("a long is longer than 64 bits")
			return 0
		}
		u |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			r.pos = pos + 1
			return int64(u>>1) ^ -int64(u&1)
		}
	}
	r.Fail(errTruncated)
	return 0
}

// Float reads a float.
func (r *Reader) Float() float32 {
	if rest := r.data[r.pos:]; len(rest) >= 4 {
		r.pos += 4
		return math.Float32frombits(binary.LittleEndian.Uint32(rest))
	}
	r.Fail(errTruncated)
	return 0
}

// Double reads a double.
func (r *Reader) Double() float64 {
	if rest := r.data[r.pos:]; len(rest) >= 8 {
		r.pos += 8
		return math.Float64frombits(binary.LittleEndian.Uint64(rest))
	}
	r.Fail(errTruncated)
	return 0
}

// Fixed reads size bytes. The result is part of the input, or nil on an error.
func (r *Reader) Fixed(size int) []byte {
	if rest := r.data[r.pos:]; uint(size) <= uint(len(rest)) {
		r.pos += size
		return rest[:size:size]
	}
	r.Fail(errTruncated)
	return nil
}

// View reads bytes or a string. The result is part of the input.
func (r *Reader) View() []byte {
	size := r.Long()
	if rest := r.data[r.pos:]; uint64(size) <= uint64(len(rest)) {
		r.pos += int(size)
		return rest[:size:size]
	}
	if size < 0 {
		r.fail("a length is negative")
	}
	r.Fail(errTruncated)
	return nil
}

// Bytes reads bytes into memory of their own, unless the reader borrows.
func (r *Reader) Bytes() []byte { return r.Keep(r.View()) }

// Keep returns what View or Fixed gave in a form that a value may hold: as a copy,
// unless the reader borrows.
func (r *Reader) Keep(view []byte) []byte {
	if r.borrows {
		return view
	}
	if !r.Charge(len(view)) {
		return nil
	}
	return append([]byte{}, view...)
}

// Text reads a string, which shares no memory with the input unless the reader borrows.
func (r *Reader) Text() string {
	text, at := r.text, r.pos-r.textStart
	if uint(at) < uint(len(text)) {
		// A length of one byte has neither the bit that continues it nor the sign.
		length, rest := text[at], text[at+1:]
		if size := int(length >> 1); length&0x81 == 0 && size <= len(rest) {
			r.pos += 1 + size
			return rest[:size]
		}
	}
	return r.longText()
}

// longText reads a string that is long or lies outside the window.
func (r *Reader) longText() string {
	size := len(r.View())
	if size == 0 {
		return ""
	}
	start := r.pos - size
	if r.pos > r.textStart+len(r.text) {
		end := max(r.pos, min(start+textWindow, len(r.data)))
		if !r.Charge(end - start) {
			return ""
		}
		r.text, r.textStart = string(r.data[start:end]), start
	}
	return r.text[start-r.textStart:][:size]
}

// Index reads which of count union branches or enum symbols follows. It
// returns -1 on an error.
func (r *Reader) Index(count int) int {
	if pos := r.pos; uint(pos) < uint(len(r.data)) {
		if b := int(r.data[pos]); b&0x81 == 0 && b>>1 < count {
			r.pos++
			return b >> 1
		}
	}
	index := int(r.Int())
	if index < 0 || index >= count {
		r.Fail(Errorf("index %d is not one of the %d union branches or enum symbols", index, count))
	}
	if r.err != nil {
		return -1
	}
	return index
}

// Block reads how many items the next block of an array or map holds; 0 ends
// it. It refuses a count that the input cannot hold at minBytes an item, and
// charges itemMemory, but at least one byte, for each.
func (r *Reader) Block(minBytes, itemMemory int) int {
	// Every array and map ends with this byte.
	if pos := r.pos; uint(pos) < uint(len(r.data)) && r.data[pos] == 0 {
		r.pos++
		return 0
	}
	count := r.Long()
	if count < 0 {
		count = -count
		if size := r.Long(); size < 0 {
			r.fail("a block's size is negative")
		} else if size > int64(len(r.data)-r.pos) {
			r.Fail(errTruncated)
		}
	}
	switch {
	case r.err != nil:
	case exceeds(uint64(count), minBytes, len(r.data)-r.pos):
		r.Fail(errTruncated)
	case exceeds(uint64(count), max(itemMemory, 1), r.memory):
		r.tooBig()
	default:
		r.memory -= int(count) * max(itemMemory, 1)
		return int(count)
	}
	return 0
}

// exceeds reports whether count items of a size take more than room.
func exceeds(count uint64, size, room int) bool {
	high, low := bits.Mul64(count, uint64(size))
	return high != 0 || room < 0 || low > uint64(room)
}
