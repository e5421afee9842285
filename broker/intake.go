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

	// readStep is how many bytes must move within the stall timeout.
	readStep = 2 << 20
)

// serveNext reads and handles one request.
func (c *conn) serveNext() error {
	size, err := c.readSize()
	if err != nil {
		return err
	}
	frame := buffers.Get(min(size, smallRequestBytes))
	defer frame.Release()
	// Room is taken only after the start has come, so that a bare claim holds none.
	if err := c.readFull(frame.Bytes); err != nil {
		return err
	}
	if size > smallRequestBytes {
		if !c.inProcess {
			room := int64(min(size, c.settings.MaxQueuedBytes))
			if err := c.queuedBytes.Acquire(c.ctx, room); err != nil {
				return err
			}
			defer c.queuedBytes.Release(room)
		}
		frame.Resize(size)
		if err := c.readFull(frame.Bytes[smallRequestBytes:]); err != nil {
			return err
		}
	}
	return c.handle(frame.Bytes)
}

func (c *conn) readSize() (int, error) {
	c.awaitRead(c.settings.IdleTimeout)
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

func (c *conn) readFull(rest []byte) error {
	for len(rest) > 0 {
		if c.reader.Buffered() < len(rest) {
			c.awaitRead(c.settings.StallTimeout)
		}
		n, err := io.ReadFull(c.reader, rest[:min(len(rest), readStep)])
		if err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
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
		if err := c.queuedEntries.Acquire(c.ctx, int64(entries)); err != nil {
			return err
		}
		// The answer to a produce request may still await its fsync.
		defer c.later(func() { c.queuedEntries.Release(int64(entries)) })
	}
	if !whole || request.ReadFrom(body) != nil {
		return violation("a %s request cannot be read", key.Name())
	}
	return use()
}
