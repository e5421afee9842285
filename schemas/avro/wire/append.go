// Package wire holds the primitives of Avro's binary encoding. It is exported
// because code written by "kanon gen" imports it; programs use serde/avro.
//
// Every error that it makes is a *schemas.RecordError.
package wire

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// AppendBool appends a boolean.
func AppendBool(dst []byte, value bool) []byte {
	var b byte
	if value {
		b = 1
	}
	return append(dst, b)
}

// AppendLong appends a long. Ints, counts, enum symbols and union branches
// have the same encoding.
func AppendLong(dst []byte, value int64) []byte {
	u := uint64(value<<1) ^ uint64(value>>63)
	for u >= 0x80 {
		dst = append(dst, byte(u)|0x80)
		u >>= 7
	}
	return append(dst, byte(u))
}

// AppendFloat appends a float.
func AppendFloat(dst []byte, value float32) []byte {
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(value))
}

// AppendDouble appends a double.
func AppendDouble(dst []byte, value float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(value))
}

// AppendBytes appends bytes after their length.
func AppendBytes(dst, value []byte) []byte {
	return append(AppendLong(dst, int64(len(value))), value...)
}

// AppendString appends a string after its length.
func AppendString(dst []byte, value string) []byte {
	n, at := len(value), len(dst)
	if n > 63 || cap(dst)-at <= n {
		return appendLongString(dst, value)
	}
	// Moves that may overlap copy a short string faster than a call does. They
	// read only the n bytes of value, and write only the 1+n bytes after len(dst),
	// for which the test above found room. Byte arrays need no alignment.
	to, from := unsafe.Add(unsafe.Pointer(unsafe.SliceData(dst)), at), unsafe.Pointer(unsafe.StringData(value))
	*(*byte)(to) = byte(n << 1)
	switch {
	case n >= 8 && n < 16:
		moveEnds[[8]byte](to, from, n)
	case n >= 32:
		moveEnds[[16]byte](to, from, 32)
		moveEnds[[16]byte](unsafe.Add(to, n-32), unsafe.Add(from, n-32), 32)
	case n >= 16:
		moveEnds[[16]byte](to, from, n)
	case n >= 4:
		moveEnds[[4]byte](to, from, n)
	case n >= 2:
		moveEnds[[2]byte](to, from, n)
	case n == 1:
		moveEnds[[1]byte](to, from, n)
	}
	return dst[:at+1+n]
}

//go:noinline
func appendLongString(dst []byte, value string) []byte {
	return append(AppendLong(dst, int64(len(value))), value...)
}

// moveEnds copies the first and the last T of n bytes to the bytes after to.
// T must be a byte array of at least n/2 and at most n bytes.
func moveEnds[T any](to, from unsafe.Pointer, n int) {
	last := n - int(unsafe.Sizeof(*(*T)(from)))
	*(*T)(unsafe.Add(to, 1)) = *(*T)(from)
	*(*T)(unsafe.Add(to, 1+last)) = *(*T)(unsafe.Add(from, last))
}

// AppendCount starts an array or map of count items, which a zero byte ends.
func AppendCount(dst []byte, count int) []byte {
	if count == 0 {
		return dst
	}
	return AppendLong(dst, int64(count))
}
