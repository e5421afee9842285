package httpd

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kanon/kanon/registry"
)

const (
	// smallBody is how much of a body is read without counting against the budget.
	smallBody = 32 << 10
	// Bodies above largeBody leave a quarter of the budget to smaller ones, so
	// that a crowd of large uploads does not keep ordinary schemas out.
	largeBody = 1 << 20
	// stallTimeout is how long a body that counts against the budget may pause.
	stallTimeout = 15 * time.Second
)

// Bodies bounds each request body, and the memory that all of them hold together.
type Bodies struct {
	maxBytes, budget int64
	held             atomic.Int64
}

// NewBodies raises a budget that is too low for one body of maxBytes.
func NewBodies(maxBytes, budget int64) *Bodies {
	return &Bodies{maxBytes: maxBytes, budget: max(budget, 2*min(maxBytes, 1<<60))}
}

// body is the memory of one request's body.
type body struct {
	bodies *Bodies
	buffer *buffer
	held   int64
}

func (b *Bodies) take() body { return body{bodies: b, buffer: takeBuffer()} }

func (b *body) release() {
	b.buffer.release()
	if b.held > 0 {
		b.bodies.held.Add(-b.held)
	}
}

// read returns the whole body. Memory grows with what has arrived, not with what
// the client has announced.
func (b *body) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > b.bodies.maxBytes {
		return nil, b.tooLarge()
	}
	// One byte more than is expected leaves room to read the end.
	most := min(b.bodies.maxBytes, 1<<60) + 1
	if r.ContentLength >= 0 {
		most = r.ContentLength + 1
	}
	var deadline time.Time
	for {
		data := b.buffer.bytes
		if len(data) == cap(data) {
			if err := b.grow(min(max(2*int64(len(data)), 2<<10), most)); err != nil {
				return nil, err
			}
			data = b.buffer.bytes
		}
		if b.held > 0 {
			if deadline.IsZero() {
				deadline = time.Now().Add(readTimeout)
			}
			setReadDeadline(w, time.Now().Add(min(stallTimeout, time.Until(deadline))))
		}
		n, err := r.Body.Read(data[len(data):cap(data)])
		b.buffer.bytes = data[:len(data)+n]
		switch {
		case int64(len(b.buffer.bytes)) >= most:
			return nil, b.tooLarge()
		case errors.Is(err, io.EOF):
			return b.buffer.bytes, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, Errorf(http.StatusRequestTimeout, "The request body did not arrive in time.")
		case err != nil:
			return nil, BadBody(err)
		}
	}
}

// grow moves the body into a larger buffer, if the budget has room for it.
func (b *body) grow(size int64) error {
	if size > smallBody {
		ceiling := b.bodies.budget
		if size > largeBody {
			ceiling -= ceiling / 4
		}
		total := b.bodies.held.Add(size - b.held)
		b.held = size
		if total > ceiling {
			return Errorf(registry.CodeOverloaded, "The request bodies under way fill the limit of %d bytes (max-request-memory); try again shortly.", b.bodies.budget)
		}
	}
	b.buffer.bytes = append(make([]byte, 0, size), b.buffer.bytes...)
	return nil
}

func (b *body) tooLarge() error {
	return Errorf(http.StatusRequestEntityTooLarge, "The request body is larger than the limit of %d bytes (max-request-bytes).", b.bodies.maxBytes)
}

// MaxBodyBytes is the limit on a body, which a duplex route applies to each part that it holds.
func (c *Call) MaxBodyBytes() int64 { return c.handler.config.Bodies.maxBytes }

// BadBody is the refusal of a body that cannot be decoded, or nil if err is nil.
func BadBody(err error) error {
	if err == nil {
		return nil
	}
	return Errorf(http.StatusBadRequest, "The request body cannot be read: %v.", err)
}

func setReadDeadline(w http.ResponseWriter, deadline time.Time) {
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // A request from within the process has no deadlines.
}

// interrupt makes a read of the request's body fail at once.
func interrupt(w http.ResponseWriter) { setReadDeadline(w, time.Unix(1, 0)) }

// buffer is memory for a body or an answer that is used again.
type buffer struct{ bytes []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func takeBuffer() *buffer { return buffers.Get().(*buffer) }

// release keeps only small buffers, as a body that starts in one is not counted.
func (b *buffer) release() {
	if cap(b.bytes) <= smallBody {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}
