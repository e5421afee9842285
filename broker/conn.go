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
	"runtime/debug"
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

	// The replies that await fsync, and the goroutine that sends them.
	pipeline  chan func()
	pipelined sync.WaitGroup
}

func newConn(b *Broker, socket net.Conn, inProcess bool) *conn {
	return &conn{Broker: b, socket: socket, reader: bufio.NewReader(socket), session: session{inProcess: inProcess}}
}

func (c *conn) serve() {
	defer context.AfterFunc(c.ctx, func() { c.socket.Close() })()
	defer c.socket.Close()
	defer func() {
		if cause := recover(); cause != nil {
			c.env.Logger.Error("a request hit a bug in the broker", "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	if err := c.run(); !errors.Is(err, io.EOF) && c.ctx.Err() == nil {
		level := slog.LevelDebug
		if errors.Is(err, errViolation) {
			level = slog.LevelWarn
		}
		c.env.Logger.Log(c.ctx, level, "closing a connection", "client", c.socket.RemoteAddr().String(), "reason", err)
	}
}

func (c *conn) run() error {
	defer c.drainPipeline()
	err := c.greet()
	for err == nil {
		err = c.serveNext()
	}
	return err
}

// deadline returns the time by which the client must have done its next part.
func (c *conn) deadline(patience time.Duration) time.Time {
	if c.inProcess {
		return time.Time{}
	}
	return time.Now().Add(patience)
}

func (c *conn) awaitRead(patience time.Duration) {
	if c.authenticated && !c.inProcess { // Else the deadline that greet set stands.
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
	if err := c.admits(key); err != nil {
		return err
	}
	c.requestKey = key
	request := key.Request()
	request.SetVersion(h.version)
	if id := r.Span(max(0, int(r.Int16()))); c.clientID != string(id) {
		c.clientID = string(id)
	}
	if h.flexible = request.IsFlexible(); h.flexible {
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

// awaitWrite gives the client time to take so many bytes.
func (c *conn) awaitWrite(size int64) {
	if !c.inProcess {
		_ = c.socket.SetWriteDeadline(c.deadline(c.settings.StallTimeout * time.Duration(1+size/readStep))) // The write reports a closed socket.
	}
}

func (c *conn) write(data []byte) error {
	c.awaitWrite(int64(len(data)))
	_, err := c.socket.Write(data)
	return err
}

// later runs finish after those before it, while further requests are read.
func (c *conn) later(finish func()) {
	if c.pipeline == nil {
		c.pipeline = make(chan func(), maxPipelined)
		go func() {
			for job := range c.pipeline {
				job()
			}
		}()
	}
	c.pipelined.Add(1)
	c.pipeline <- func() {
		defer c.pipelined.Done()
		finish()
	}
}

func (c *conn) drainPipeline() {
	if c.pipeline != nil {
		close(c.pipeline)
		c.pipelined.Wait()
	}
}
