package httpd

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

// Objects reads a duplex route's body as JSON objects, one after another. Each
// is bounded, and counts against the memory of all bodies, as a whole body does.
type Objects struct {
	ctx   context.Context
	call  *Call
	until time.Time
	// stopInterrupt undoes the arrangement that ends a read when ctx ends.
	stopInterrupt func()

	body body
	// pending is the end of the body's buffer that Next has not yet returned.
	pending []byte
	scanner objectScanner
}

// Objects starts reading. The stream may stay open until a time, and must be closed.
func (s *Stream) Objects(ctx context.Context, until time.Time) *Objects {
	c := s.call
	return &Objects{
		ctx: ctx, call: c, until: until, body: c.handler.config.Bodies.take(),
		stopInterrupt: afterFunc(ctx, func() { interrupt(c.w) }),
	}
}

// afterFunc is context.AfterFunc with a stop that also waits for f, so that f can
// use a ResponseWriter, which is void once the handler has returned.
func afterFunc(ctx context.Context, f func()) (stop func()) {
	ran := make(chan struct{})
	detach := context.AfterFunc(ctx, func() {
		defer close(ran)
		f()
	})
	return func() {
		if !detach() {
			<-ran
		}
	}
}

// Close releases the memory.
func (o *Objects) Close() {
	o.stopInterrupt()
	o.body.release()
}

// Next returns the next object's text, which is valid until the next call, or
// io.EOF. It finds where the object ends, and does not check what is inside.
// After any other error, the body cannot be read further.
func (o *Objects) Next() ([]byte, error) {
	var readErr error
	for {
		if o.scanner.scanned == 0 {
			o.pending = bytes.TrimLeft(o.pending, " \t\r\n\ufeff")
		}
		if len(o.pending) > 0 && o.pending[0] != '{' {
			return nil, BadBody(errors.New("it must be JSON objects, one after another"))
		}
		if end := o.scanner.scan(o.pending); end > 0 {
			object := o.pending[:end]
			o.pending = o.pending[end:]
			return object, nil
		}
		if readErr != nil {
			return nil, o.failure(readErr)
		}
		readErr = o.fill()
	}
}

func (o *Objects) failure(err error) error {
	switch {
	case errors.Is(err, io.EOF) && len(o.pending) > 0:
		return BadBody(errors.New("it ends inside a JSON object"))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Errorf(http.StatusRequestTimeout, "The stream has lasted as long as one may, or has stalled inside a large record.")
	}
	return err
}

// fill reads more of the body behind what is pending.
func (o *Objects) fill() error {
	b := &o.body
	if int64(len(o.pending)) >= b.bodies.maxBytes {
		return b.tooLarge()
	}
	if b.held > 0 && len(o.pending) < smallBody/2 {
		// The large object is done with, and an idle stream is to hold little.
		b.release()
		*b = b.bodies.take()
	}
	b.buffer.bytes = append(b.buffer.bytes[:0], o.pending...)
	if size := int64(len(o.pending)); len(b.buffer.bytes) == cap(b.buffer.bytes) {
		if err := b.grow(min(max(2*size, smallBody/4), b.bodies.maxBytes)); err != nil {
			return err
		}
	}

	deadline := o.until
	if b.held > 0 && time.Until(deadline) > stallTimeout {
		deadline = time.Now().Add(stallTimeout)
	}
	setReadDeadline(o.call.w, deadline)
	data := b.buffer.bytes
	o.pending = data
	// If ctx ended just before, the deadline that should interrupt the read has been replaced.
	if err := o.ctx.Err(); err != nil {
		return err
	}
	n, err := o.call.Request.Body.Read(data[len(data):cap(data)])
	o.pending = data[:len(data)+n]
	return err
}

// objectScanner finds the end of a JSON object whose text arrives piece by piece.
type objectScanner struct {
	scanned, depth    int
	inString, escaped bool
}

// scan takes the text so far. It returns the object's length and starts afresh,
// or 0 if more must come.
func (s *objectScanner) scan(text []byte) int {
	for ; s.scanned < len(text); s.scanned++ {
		switch c := text[s.scanned]; {
		case s.escaped:
			s.escaped = false
		case c == '"':
			s.inString = !s.inString
		case s.inString:
			s.escaped = c == '\\'
		case c == '{':
			s.depth++
		case c == '}' && s.depth > 1:
			s.depth--
		case c == '}':
			end := s.scanned + 1
			*s = objectScanner{}
			return end
		}
	}
	return 0
}
