package partition

import (
	"io"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
	"github.com/kanon/kanon/internal/base/kafka/buffers"
)

// How much a window reads at once, for a reader of headers and of whole batches.
const (
	headerReadAhead = indexInterval + batch.HeaderSize
	wholeReadAhead  = 256 << 10
)

// window reads through the first end bytes of a file in few system calls. Its
// user must release the buffer.
type window struct {
	file                  disk.File
	start, end, readAhead int64
	buffer                *buffers.Buffer
}

func newWindow(file disk.File, end, readAhead int64) window {
	return window{file: file, end: end, readAhead: readAhead, buffer: buffers.Get(0)}
}

// read returns bytes that are valid until the next call, or io.EOF if they would
// lie past the end.
func (w *window) read(position, size int64) (batch.Batch, error) {
	if position+size > w.end {
		return nil, io.EOF
	}
	if position < w.start || position+size > w.start+int64(len(w.buffer.Bytes)) {
		w.start = position
		w.buffer.Resize(0)
		w.buffer.Resize(int(min(max(size, w.readAhead), w.end-position)))
		n, err := w.file.ReadAt(w.buffer.Bytes, position)
		w.buffer.Resize(n)
		if int64(n) < size {
			return nil, err
		}
	}
	return w.buffer.Bytes[position-w.start:][:size], nil
}

// intactAt returns the batch at a position if it matches its checksum, or else nil.
func (w *window) intactAt(position int64) (batch.Batch, error) {
	if position+batch.HeaderSize > w.end {
		return nil, nil
	}
	header, err := w.read(position, batch.HeaderSize)
	if err != nil || !header.Placed() || header.CheckHeader() != nil || position+header.Size() > w.end {
		return nil, err
	}
	b, err := w.read(position, header.Size())
	if err != nil || !b.Intact() {
		return nil, err
	}
	return b, nil
}

// findIntact returns the first intact batch at or after a position, and where it
// lies. The batch is nil if there is none.
func (w *window) findIntact(from int64) (batch.Batch, int64, error) {
	b, err := w.intactAt(from)
	if b != nil || err != nil || from+batch.HeaderSize > w.end {
		return b, from, err
	}
	// Most damage spares the length. Trying it first avoids a search through the bad
	// batch's records, whose values may themselves look like batches.
	header, err := w.read(from, batch.HeaderSize)
	if err != nil {
		return nil, 0, err
	}
	following := from + max(header.Size(), batch.HeaderSize)
	b, err = w.intactAt(following)
	if b != nil || err != nil {
		return b, following, err
	}
	for position := from + 1; position < w.end; position++ {
		b, err = w.intactAt(position)
		if b != nil || err != nil {
			return b, position, err
		}
	}
	return nil, w.end, nil
}
