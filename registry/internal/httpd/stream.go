package httpd

import (
	"context"
	"net/http"
	"time"
)

// streamPatience is how long a client may take to accept one piece of a stream.
const streamPatience = time.Minute

// Streamed is an answer that is sent piece by piece, under status 200 and for
// as long as it takes. ctx ends when the client has gone or the server stops,
// and a read of a duplex route's body then fails.
type Streamed func(ctx context.Context, w *Stream)

// Stream is the body of a [Streamed] answer, for one writer at a time.
type Stream struct {
	call    *Call
	w       http.ResponseWriter
	control *http.ResponseController
}

// Write fails if the client does not take the bytes in time. They may wait in a
// buffer until Flush.
func (s *Stream) Write(p []byte) (int, error) {
	s.extend()
	return s.w.Write(p)
}

// Flush sends the headers, and what has been written.
func (s *Stream) Flush() error {
	s.extend()
	return s.control.Flush()
}

func (s *Stream) extend() {
	_ = s.control.SetWriteDeadline(time.Now().Add(streamPatience)) // Not every writer has a deadline.
}

func (c *Call) stream(send Streamed) {
	c.answering = true
	c.w.Header()["Content-Type"] = c.mediaType
	c.w.Header().Set("X-Accel-Buffering", "no") // Else nginx holds the pieces back.
	if c.Request.Method == http.MethodHead {
		return
	}
	s := &Stream{c, c.w, http.NewResponseController(c.w)}
	if c.endpoint.Duplex {
		_ = s.control.EnableFullDuplex() // HTTP/2 needs no asking.
	}
	setReadDeadline(c.w, time.Time{})
	s.extend()

	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	stopInterrupt := afterFunc(c.handler.running, func() {
		cancel()
		interrupt(c.w)
	})
	defer stopInterrupt()
	send(ctx, s)
	s.extend()
}
