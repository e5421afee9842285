package console

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/kanon/kanon/internal/base/textfile"
)

const (
	// maxLine is the most bytes in one line of input.
	maxLine = 64 << 20
	// readSize is the most bytes of input that are asked for at once.
	readSize = 128 << 10
	// batchLines is the most lines in a batch.
	batchLines = 1024
	// Reading stays ahead of sending by at most this many batches and bytes, or by one
	// batch that is larger.
	batchesAhead = 16
	bytesAhead   = batchesAhead * readSize
)

// batch is a run of lines that one goroutine turns into records, while other
// goroutines do the same with the batches before and after it.
type batch struct {
	// first is the number of the first line.
	first int
	// text holds the lines without their line breaks, and ends the offset after each.
	text []byte
	ends []int

	// records has an element for each line, in which a blank line has no Topic. When
	// ready is closed, the first converted of them are filled in.
	records   []kgo.Record
	converted int
	ready     chan struct{}
}

// texts holds the buffers of batches that have been sent.
var texts = sync.Pool{New: func() any { return new([2 * readSize]byte) }}

func (b *batch) line(i int) []byte {
	if i == 0 {
		return b.text[:b.ends[0]]
	}
	return b.text[b.ends[i-1]:b.ends[i]]
}

func (b *batch) weight() int64 { return int64(min(len(b.text), bytesAhead)) }

// number returns the number of the line that one of the batch's records was made from.
func (b *batch) number(record *kgo.Record) int {
	i := 0
	for &b.records[i] != record {
		i++
	}
	return b.first + i
}

// batcher cuts an input into batches. A batch ends before each read of the input, so
// a line that has been typed never waits for the next one.
type batcher struct {
	input io.Reader
	// convert fills in as many of a batch's records as it can.
	convert func(*batch)
	// batches delivers the batches in order. Once it is closed, err says why the input
	// ended early, or is nil.
	batches chan *batch
	err     error

	room *semaphore.Weighted
	// open is the batch that lines are added to, or nil.
	open *batch
}

// readBatches starts to read an input, until that or ctx ends. The caller takes each
// batch from the channel, waits until it is ready, and passes it to release at last.
func readBatches(ctx context.Context, input io.Reader, convert func(*batch)) *batcher {
	r := &batcher{input: input, convert: convert, batches: make(chan *batch, batchesAhead), room: semaphore.NewWeighted(bytesAhead)}
	go func() {
		r.err = r.run(ctx)
		close(r.batches)
	}()
	return r
}

func (r *batcher) run(ctx context.Context) error {
	input := readerFunc(func(p []byte) (int, error) {
		r.dispatch(ctx)
		return r.input.Read(p)
	})
	lines := bufio.NewScanner(textfile.NewReader(bufio.NewReaderSize(input, readSize)))
	lines.Buffer(make([]byte, readSize), maxLine)
	number := 1
	for ; lines.Scan() && ctx.Err() == nil; number++ {
		if r.open == nil {
			r.open = &batch{first: number, text: texts.Get().(*[2 * readSize]byte)[:0], ready: make(chan struct{})}
		}
		b := r.open
		b.text = append(b.text, lines.Bytes()...)
		b.ends = append(b.ends, len(b.text))
		if len(b.ends) == batchLines {
			r.dispatch(ctx)
		}
	}
	r.dispatch(ctx)
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the limit of %d MiB", number, maxLine>>20)
	}
	return lines.Err()
}

// dispatch ends the open batch and starts its conversion. It waits while too much has
// been read ahead, and drops the batch if ctx ends first.
func (r *batcher) dispatch(ctx context.Context) {
	b := r.open
	r.open = nil
	if b == nil || r.room.Acquire(ctx, b.weight()) != nil {
		return
	}
	go func() {
		b.records = make([]kgo.Record, len(b.ends))
		r.convert(b)
		close(b.ready)
	}()
	select {
	case r.batches <- b:
	case <-ctx.Done():
	}
}

// release lets a batch's text be used for another. Its records stay valid.
func (r *batcher) release(b *batch) {
	r.room.Release(b.weight())
	if cap(b.text) == 2*readSize {
		texts.Put((*[2 * readSize]byte)(b.text[:cap(b.text)]))
	}
	b.text = nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
