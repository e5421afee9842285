package proxy

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/kafka/buffers"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/proxy/consumer"
)

// readRecords answers with the next records. The instance's positions move only
// once the whole answer has been written to a client that is still there.
func readRecords(c *call, i *instance) (any, error) {
	if c.Request.Method == http.MethodHead {
		return nil, refuse(http.StatusMethodNotAllowed, "A read takes GET, as it moves the instance on.")
	}
	if err := c.acceptFormat(i.format); err != nil {
		return nil, err
	}
	timeout, err := c.queryNumber("timeout", i.longestWait.Milliseconds())
	if err != nil {
		return nil, err
	}
	maxBytes, err := c.queryNumber("max_bytes", c.config.readMaxBytes)
	if err != nil {
		return nil, err
	}

	page := &page{printer: c.newPrinter(i.format), text: buffers.Get(2 * recordRoom), minBytes: i.minBytes, maxBytes: maxBytes}
	page.text.Bytes = append(page.text.Bytes[:0], '[')
	delivery, err := i.Read(c.ctx(), time.Duration(timeout)*time.Millisecond, page)
	if err != nil {
		return nil, err
	}
	page.text.Bytes = append(page.text.Bytes, ']')
	page.endChunk()
	// With its length stated, the answer is whole once it has been flushed.
	c.Header().Set("Content-Length", strconv.Itoa(page.length))
	return httpd.Streamed(func(_ context.Context, w *httpd.Stream) {
		delivered := false
		defer func() { delivery.End(delivered) }()
		if c.Context().Err() != nil {
			return
		}
		delivered = page.writeTo(w) == nil
		if delivered {
			c.consumed.Add(float64(page.records))
		}
	}), nil
}

// acceptFormat refuses an Accept header that names only other formats than the
// instance's. The three formats with a schema pass for one another.
func (c *call) acceptFormat(own format) error {
	named, ok := formatOfMediaType[c.MediaType()]
	if !ok || strings.Contains(c.Request.Header.Get("Accept"), own.mediaType()) {
		named = own
	}
	if named != own && (!named.hasSchema() || !own.hasSchema()) {
		return refuse(codeWrongFormat, "The instance has the format %s, so Accept must be %s, or be left out.", own, own.mediaType())
	}
	c.SetMediaType(named.mediaType())
	return nil
}

// queryNumber reads a parameter that can only lower a limit.
func (c *call) queryNumber(name string, limit int64) (int64, error) {
	text := c.Query(name)
	if text == "" {
		return limit, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "The parameter %s must be a whole number, not %.100q.", name, text)
	}
	if number <= 0 {
		return limit, nil
	}
	return min(number, limit), nil
}

const (
	// recordRoom is enough for the JSON of most records.
	recordRoom = 16 << 10
	// chunkSize is the size of the buffers that hold a long answer. Unlike one buffer that
	// grows, they are never copied, and any later read can reuse them.
	chunkSize = 256 << 10
)

// page collects the answer to one read.
type page struct {
	*printer
	// The answer is the chunks, which hold length bytes, followed by text.
	chunks  []*buffers.Buffer
	length  int
	text    *buffers.Buffer
	records int
	// size counts keys and values as max_bytes does.
	size, minBytes, maxBytes int64
	// allowedTopic is the last topic on which the caller's right was checked.
	allowedTopic string
}

// Take keeps the size below maxBytes, except that one record always fits.
func (p *page) Take(record *kgo.Record) error {
	if record.Topic != p.allowedTopic {
		if err := p.call.requireTopic(registry.Read, record.Topic); err != nil {
			return err
		}
		p.allowedTopic = record.Topic
	}
	// A record that needs more room than is left still gets it, from the heap.
	if cap(p.text.Bytes)-len(p.text.Bytes) < recordRoom {
		p.endChunk()
		p.text = buffers.Get(chunkSize)
		p.text.Resize(0)
	}
	text := p.text.Bytes
	if p.records > 0 {
		text = append(text, ',')
	}
	text, size, err := p.appendRecord(text, record)
	if err != nil {
		return err
	}
	// The answer's own length is bounded too, since records may be all headers or all nulls.
	if p.records > 0 && (p.size+size >= p.maxBytes || int64(p.length+len(text)) > 2*p.call.config.readMaxBytes) {
		return consumer.ErrFull
	}
	p.text.Bytes, p.size = text, p.size+size
	p.records++
	return nil
}

func (p *page) endChunk() {
	p.chunks, p.length, p.text = append(p.chunks, p.text), p.length+len(p.text.Bytes), nil
}

// writeTo sends the chunks, and gives their buffers back.
func (p *page) writeTo(w *httpd.Stream) error {
	for _, chunk := range p.chunks {
		if _, err := w.Write(chunk.Bytes); err != nil {
			return err
		}
		chunk.Release()
	}
	return w.Flush()
}

func (p *page) Satisfied() bool { return p.size > p.minBytes }
