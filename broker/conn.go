package broker

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/base/kafka/buffers"
)

// maxPipelined is how many produce requests of a connection may await fsync.
const maxPipelined = 64

// errViolation marks what a client did to have its connection closed.
var errViolation = errors.New("the client broke the protocol")

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errViolation, fmt.Sprintf(format, args...))
}

// conn serves one connection. Requests take effect and are answered in order,
// but produce requests are read and appended while earlier ones await fsync.
type conn struct {
	*Broker
	session
	socket net.Conn
	reader *bufio.Reader
	// clientID and requestKey are those of the request being handled.
	clientID   string
	requestKey kmsg.Key

	// ctx ends with the connection. It hides the broker's ctx, whose end also ends it.
	ctx context.Context
	// disconnect ends the connection from any goroutine, for the reason given.
	disconnect context.CancelCauseFunc
	// reading runs while a large request is being read, and replying while an answer
	// is being sent or is held back at the client's wish.
	reading, replying stallClock

	// pipeline holds the replies that await fsync, for one goroutine to send in order.
	// It is nil until there is a first. pipelined counts those that are not done.
	pipeline  chan func() error
	pipelined sync.WaitGroup
}

func newConn(b *Broker, socket net.Conn, inProcess bool) *conn {
	c := &conn{Broker: b, socket: socket, reader: bufio.NewReader(socket), session: session{inProcess: inProcess}}
	c.ctx, c.disconnect = context.WithCancelCause(b.ctx)
	return c
}

func (c *conn) serve() {
	// Closing the socket is what interrupts a read or a write.
	context.AfterFunc(c.ctx, func() { c.socket.Close() })
	c.disconnect(c.env.Guard(c.run))
	c.socket.Close()
	reason := context.Cause(c.ctx)
	if errors.Is(reason, io.EOF) || c.Broker.ctx.Err() != nil {
		return
	}
	level := slog.LevelDebug
	if errors.Is(reason, errViolation) {
		level = slog.LevelWarn
	}
	c.env.Logger.Log(c.Broker.ctx, level, "closing a connection", "client", c.socket.RemoteAddr().String(), "reason", reason)
}

func (c *conn) run() error {
	defer c.drainPipeline()
	err := c.handshake()
	for err == nil && c.ctx.Err() == nil {
		err = c.serveNext()
	}
	return err
}

// watchForHangUp ends the connection if the client closes it before stop is called.
// It is for slow work, during which nothing else reads the socket, and so starts only
// after a delay. Requests that the client has sent meanwhile stay in the reader; if
// they fill its buffer, a close behind them goes unnoticed.
func (c *conn) watchForHangUp() (stop func()) {
	const delay = 100 * time.Millisecond
	// The read calls report a closed socket, so the deadlines' errors are not needed.
	_ = c.socket.SetReadDeadline(time.Time{})
	done := make(chan struct{})
	watcher := time.AfterFunc(delay, func() {
		defer close(done)
		_, err := c.reader.Peek(c.reader.Size())
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.disconnect(err)
		}
	})
	return func() {
		if watcher.Stop() {
			return
		}
		_ = c.socket.SetReadDeadline(time.Now()) // This interrupts the watcher.
		<-done
		_ = c.socket.SetReadDeadline(time.Time{})
	}
}

// deadline returns the time by which the client must have done its next part.
func (c *conn) deadline(patience time.Duration) time.Time {
	if c.inProcess {
		return time.Time{}
	}
	return time.Now().Add(patience)
}

// setReadTimeout gives the client so long to send what is read next.
func (c *conn) setReadTimeout(patience time.Duration) {
	if c.authenticated && !c.inProcess { // Else the deadline that handshake set stands.
		_ = c.socket.SetReadDeadline(c.deadline(patience)) // The read reports a closed socket.
	}
}

// header is what a reply needs of its request.
type header struct {
	correlationID int32
	version       int16
	flexible      bool
}

func (c *conn) handle(frame []byte) error {
	if c.bareSASL {
		return c.authenticateBare(frame)
	}
	r := kbin.Reader{Src: frame}
	key := kmsg.Key(r.Int16())
	h := header{version: r.Int16(), correlationID: r.Int32()}
	api, known := apis[key]
	switch {
	case !r.Ok():
		return violation("a request of %d bytes has no header", len(frame))
	case key == kmsg.ApiVersions && h.version > api.max:
		c.pipelined.Wait()
		return c.reply(h, unsupportedAPIVersions())
	case !known || h.version < api.min || h.version > api.max:
		return violation("request key %d, version %d, is not served", key, h.version)
	case key != kmsg.Produce && len(frame) > maxControlRequest:
		return violation("a %s request has %d bytes, and the limit is %d", key.Name(), len(frame), maxControlRequest)
	}
	if err := c.checkSession(key); err != nil {
		return err
	}
	c.requestKey = key
	request := key.Request()
	request.SetVersion(h.version)
	id := r.Span(max(0, int(r.Int16())))
	if c.clientID != string(id) { // Comparing first saves an allocation for each request.
		c.clientID = string(id)
	}
	h.flexible = request.IsFlexible()
	if h.flexible {
		kmsg.SkipTags(&r)
	}
	if !r.Ok() {
		return violation("the header of a %s request cannot be read", key.Name())
	}
	return c.decode(request, r.Src, func() error { return c.answer(h, request) })
}

func (c *conn) answer(h header, request kmsg.Request) error {
	key := kmsg.Key(request.Key())
	if key == kmsg.Produce {
		return c.produce(h, request.(*kmsg.ProduceRequest))
	}
	c.pipelined.Wait()
	if key == kmsg.Fetch {
		return c.fetch(h, request.(*kmsg.FetchRequest))
	}
	response := request.ResponseKind()
	apis[key].handle(c, request, response)
	h.flexible = h.flexible && key != kmsg.ApiVersions
	return errors.Join(c.reply(h, response), c.refused)
}

// begin starts a reply in a buffer, leaving room for its size.
func (h header) begin() *buffers.Buffer {
	out := buffers.Get(4)
	out.Bytes = kbin.AppendInt32(out.Bytes, h.correlationID)
	if h.flexible {
		out.Bytes = append(out.Bytes, 0)
	}
	return out
}

func (c *conn) reply(h header, response kmsg.Response) error {
	out := h.begin()
	defer out.Release()
	out.Bytes = response.AppendTo(out.Bytes)
	binary.BigEndian.PutUint32(out.Bytes, uint32(len(out.Bytes)-4))
	return c.write(out.Bytes)
}

// send runs a write of size bytes, which the client must take in time.
func (c *conn) send(size int64, write func() error) error {
	if !c.inProcess {
		patience := c.settings.StallTimeout * time.Duration(1+size/stallStep)
		_ = c.socket.SetWriteDeadline(c.deadline(patience)) // The write reports a closed socket.
		c.replying.start()
		defer c.replying.stop()
	}
	return write()
}

func (c *conn) write(data []byte) error {
	return c.send(int64(len(data)), func() error {
		_, err := c.socket.Write(data)
		return err
	})
}

// later runs finish after the jobs before it, while further requests are read. If it
// fails or panics, the connection is closed.
func (c *conn) later(finish func() error) {
	if c.pipeline == nil {
		c.pipeline = make(chan func() error, maxPipelined)
		go c.runPipeline()
	}
	c.pipelined.Add(1)
	c.pipeline <- finish
}

func (c *conn) runPipeline() {
	for finish := range c.pipeline {
		err := c.env.Guard(finish)
		if err != nil {
			c.disconnect(err)
			c.socket.Close() // At once, or the next reply could be taken for this one.
		}
		c.pipelined.Done()
	}
}

func (c *conn) drainPipeline() {
	if c.pipeline != nil {
		close(c.pipeline)
		c.pipelined.Wait()
	}
}
