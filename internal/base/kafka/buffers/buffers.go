// Package buffers reuses byte slices, so that moving records makes no garbage.
package buffers

import (
	"math/bits"
	"sync"
)

// Buffers of up to 1<<largestClass bytes are kept, by powers of two.
const (
	smallestClass = 12
	largestClass  = 22
)

var pools [largestClass + 1]sync.Pool

// Buffer is a borrowed slice. Its holder may reslice or replace Bytes.
type Buffer struct{ Bytes []byte }

// Get returns a buffer of the given length, with any contents.
func Get(size int) *Buffer {
	class := max(bits.Len(uint(max(size, 1)-1)), smallestClass)
	if class > largestClass {
		return &Buffer{make([]byte, size)}
	}
	if buffer, ok := pools[class].Get().(*Buffer); ok {
		buffer.Bytes = buffer.Bytes[:size]
		return buffer
	}
	return &Buffer{make([]byte, size, 1<<class)}
}

// Release gives the buffer back. Nothing may use its bytes afterwards.
func (b *Buffer) Release() {
	if class := bits.Len(uint(cap(b.Bytes))) - 1; class >= smallestClass && class <= largestClass {
		pools[class].Put(b)
	}
}

// Resize sets the length, keeping the contents that fit.
func (b *Buffer) Resize(size int) {
	if size > cap(b.Bytes) {
		larger := Get(max(size, 2*cap(b.Bytes)))
		copy(larger.Bytes, b.Bytes)
		b.Bytes, larger.Bytes = larger.Bytes, b.Bytes
		larger.Release()
	}
	b.Bytes = b.Bytes[:size]
}
