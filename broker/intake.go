package broker

import (
	"encoding/binary"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/layout"
	"github.com/kanon/kanon/internal/base/kafka/buffers"
)

// Limits on the memory that requests take. It is counted in bytes received, and
// in entries (topics, partitions and so on), which take some 200 bytes each to
// decode and answer.
const (
	// A request within these never waits for room, and no other is taken from a
	// client that is not authenticated.
	smallRequestBytes   = 64 << 10
	smallRequestEntries = 256

	maxControlRequest = 4 << 20
	maxRequestEntries = 100_000
	// maxQueuedEntries is for all connections together.
	maxQueuedEntries = 500_000
	// settingsPerTopic is about what an entry weighs if its answer lists settings.
	settingsPerTopic = 50

	// firstShare is what a large request takes of the quota at first. It holds a
	// batch of the usual size, which is then read without being copied.
	firstShare = 1 << 20

	// stallStep is how many bytes must move within the stall timeout, and evictStep
	// how many within evictAfter while other requests wait for memory.
	stallStep = 2 << 20
	evictStep = 256 << 10
)

// serveNext reads and handles one request.
func (c *conn) serveNext() error {
	size, err := c.readSize()
	if err != nil {
		return err
	}
	frame := buffers.Get(min(size, smallRequestBytes))
	defer frame.Release()
	if c.reader.Buffered() < len(frame.Bytes) {
		c.setReadTimeout(c.settings.StallTimeout)
	}
	_, err = io.ReadFull(c.reader, frame.Bytes)
	if err != nil {
		return err
	}
	if size > smallRequestBytes {
		memory := &share{quota: c.queuedBytes, conn: c}
		defer memory.release()
		err := c.readRest(frame, size, memory)
		if err != nil {
			return err
		}
	}
	return c.handle(frame.Bytes)
}

// readRest reads a large request up to its size. The buffer and its share of the
// quota double as they fill, so a client holds little more than it has sent.
func (c *conn) readRest(frame *buffers.Buffer, size int, memory *share) error {
	for len(frame.Bytes) < size {
		filled, grown := len(frame.Bytes), size
		if !c.inProcess {
			grown = min(size, max(firstShare, 2*filled))
			err := memory.growTo(grown)
			if err != nil {
				return err
			}
		}
		frame.Resize(grown)
		err := c.readSteadily(frame.Bytes[filled:])
		if err != nil {
			return err
		}
	}
	return nil
}

// readSteadily fills part, and keeps the clocks by which a stalled client is found out.
func (c *conn) readSteadily(part []byte) error {
	defer c.reading.stop()
	for at := 0; at < len(part); at += evictStep {
		if at%stallStep == 0 {
			c.setReadTimeout(c.settings.StallTimeout)
		}
		c.reading.start()
		_, err := io.ReadFull(c.reader, part[at:min(len(part), at+evictStep)])
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) readSize() (int, error) {
	c.setReadTimeout(c.settings.IdleTimeout)
	prefix, err := c.reader.Peek(4)
	if err != nil {
		return 0, err
	}
	size, limit := int(int32(binary.BigEndian.Uint32(prefix))), c.settings.MaxRequestBytes
	if !c.authenticated {
		limit = min(limit, smallRequestBytes)
	}
	if size < 0 || size > limit {
		return 0, violation("a request claims %d bytes, and the limit is %d (is it a Kafka client, with the right TLS setting?)", size, limit)
	}
	_, err = c.reader.Discard(4)
	return size, err
}

// decode fills in a request once there is room for its entries, and calls use.
func (c *conn) decode(request kmsg.Request, body []byte, use func() error) error {
	key, limit := kmsg.Key(request.Key()), maxRequestEntries
	if !c.authenticated {
		limit = smallRequestEntries
	}
	entries, whole := layout.Entries(request, body)
	if entries > limit {
		return violation("a %s request has over %d entries", key.Name(), limit)
	}
	if key == kmsg.CreateTopics || key == kmsg.DescribeConfigs {
		entries = min(entries*settingsPerTopic, maxQueuedEntries/2)
	}
	if entries > smallRequestEntries && !c.inProcess {
		memory := &share{quota: c.queuedEntries, conn: c}
		err := memory.growTo(entries)
		if err != nil {
			return err
		}
		// The answer to a produce request may still await its fsync.
		defer c.later(func() error { //nolint:unparam // later takes a function that may fail.
			memory.release()
			return nil
		})
	}
	if !whole {
		return violation("a %s request is cut short", key.Name())
	}
	err := request.ReadFrom(body)
	if err != nil {
		return violation("a %s request cannot be read", key.Name())
	}
	return use()
}
