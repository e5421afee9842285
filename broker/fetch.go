package broker

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

const readCommitted = 1

// Slices of up to inlineSlice bytes are copied into a reply of up to inlineReply,
// which saves system calls. The others go from file to socket.
const (
	inlineSlice = 32 << 10
	inlineReply = 1 << 20
)

// fetchPart is one partition of a fetch request, and its answer.
type fetchPart struct {
	log   *partition.Log
	query partition.Query
	slice partition.Slice
	err   error
}

type fetchParts []fetchPart

// fetch answers in full every time: session ID 0 tells clients to keep no session.
func (c *conn) fetch(h header, request *kmsg.FetchRequest) error {
	if request.SessionEpoch > 0 {
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return c.reply(h, response)
	}
	var parts fetchParts
	for _, topic := range request.Topics {
		t := c.topicFor(topic.Topic, Read)
		for _, p := range topic.Partitions {
			log, err := t.partition(p.Partition, p.CurrentLeaderEpoch)
			query := partition.Query{Offset: p.FetchOffset, MaxBytes: int64(p.PartitionMaxBytes), CommittedOnly: request.IsolationLevel == readCommitted}
			parts = append(parts, fetchPart{log: log, query: query, err: err})
		}
	}
	defer parts.release()
	maxBytes, minBytes := int64(min(int(request.MaxBytes), c.settings.MaxFetchBytes)), int64(request.MinBytes)
	enough := parts.read(maxBytes, minBytes)
	if !enough && request.MaxWaitMillis > 0 {
		c.await(parts, min(time.Duration(request.MaxWaitMillis)*time.Millisecond, c.settings.IdleTimeout), maxBytes, minBytes)
	}
	return c.sendFetched(h, request, parts)
}

// await is the long poll: it reads again after each append until there is enough.
func (c *conn) await(parts fetchParts, wait time.Duration, maxBytes, minBytes int64) {
	changed := make(chan struct{}, 1)
	for _, part := range parts {
		part.log.Watch(changed)
		defer part.log.Unwatch(changed)
	}
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	c.replying.start()
	defer c.replying.stop()
	for {
		enough := parts.read(maxBytes, minBytes)
		if enough {
			return
		}
		select {
		case <-changed:
		case <-timeout.C:
			return
		case <-c.ctx.Done():
			return
		}
	}
}

// read fills in the slices, and reports whether the answer should go out now.
func (parts fetchParts) read(maxBytes, minBytes int64) (enough bool) {
	parts.release()
	var total int64
	for i := range parts {
		part := &parts[i]
		if part.log != nil {
			query := part.query
			query.MaxBytes, query.AtLeastOne = min(query.MaxBytes, maxBytes-total), total == 0
			part.slice, part.err = part.log.Read(query)
		}
		total += part.slice.Size
		enough = enough || part.err != nil || part.slice.More
	}
	return enough || total >= minBytes || len(parts) == 0
}

func (parts fetchParts) release() {
	for i := range parts {
		parts[i].slice.Release()
	}
}

// fetchEncoder writes a fetch response, leaving gaps for the large slices.
type fetchEncoder struct {
	header
	out  []byte
	gaps []fetchGap
	// sent is the size of the slices in the gaps.
	sent int64
}

type fetchGap struct {
	at    int
	slice *partition.Slice
}

func (c *conn) sendFetched(h header, request *kmsg.FetchRequest, parts fetchParts) error {
	buffer := h.begin()
	defer buffer.Release()
	start, inline := len(buffer.Bytes), 0
	for _, part := range parts {
		if part.slice.Size <= inlineSlice {
			inline += int(part.slice.Size) + 64
		}
	}
	buffer.Resize(start + min(inline, inlineReply))
	e := fetchEncoder{header: h, out: buffer.Bytes[:start]}
	err := e.response(request, parts)
	buffer.Bytes = e.out
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(e.out, uint32(int64(len(e.out))-4+e.sent))
	written := 0
	for _, gap := range e.gaps {
		err := c.write(e.out[written:gap.at])
		if err != nil {
			return err
		}
		err = c.send(gap.slice.Size, func() error { return gap.slice.Send(c.socket) })
		if err != nil {
			return err
		}
		written = gap.at
	}
	if written == len(e.out) {
		return nil
	}
	return c.write(e.out[written:])
}

func (e *fetchEncoder) response(request *kmsg.FetchRequest, parts fetchParts) error {
	e.out = kbin.AppendInt32(e.out, 0) // Throttle time.
	if e.version >= 7 {
		e.out = kbin.AppendInt32(kbin.AppendInt16(e.out, 0), 0) // Error code and session ID.
	}
	e.length(len(request.Topics))
	for _, topic := range request.Topics {
		if e.flexible {
			e.out = kbin.AppendCompactString(e.out, topic.Topic)
		} else {
			e.out = kbin.AppendString(e.out, topic.Topic)
		}
		e.length(len(topic.Partitions))
		for _, p := range topic.Partitions {
			if err := e.partition(p.Partition, &parts[0]); err != nil {
				return err
			}
			parts = parts[1:]
		}
		e.noTags()
	}
	e.noTags()
	return nil
}

func (e *fetchEncoder) partition(index int32, part *fetchPart) (err error) {
	slice := &part.slice
	if part.err != nil {
		slice.Bounds = partition.Bounds{Start: -1, Stable: -1, End: -1}
	}
	e.out = kbin.AppendInt16(kbin.AppendInt32(e.out, index), fault.Code(part.err))
	e.out = kbin.AppendInt64(kbin.AppendInt64(e.out, slice.End), slice.Stable)
	if e.version >= 5 {
		e.out = kbin.AppendInt64(e.out, slice.Start)
	}
	if part.query.CommittedOnly {
		e.length(len(slice.Aborted))
	} else {
		e.length(-1)
	}
	for _, aborted := range slice.Aborted {
		e.out = kbin.AppendInt64(kbin.AppendInt64(e.out, aborted.ProducerID), aborted.FirstOffset)
		e.noTags()
	}
	if e.version >= 11 {
		e.out = kbin.AppendInt32(e.out, -1) // No preferred replica.
	}
	e.length(int(slice.Size))
	if slice.Size == 0 || slice.Size <= inlineSlice && len(e.out) < inlineReply {
		e.out, err = slice.AppendTo(e.out)
	} else {
		e.gaps, e.sent = append(e.gaps, fetchGap{len(e.out), slice}), e.sent+slice.Size
	}
	e.noTags()
	return err
}

// length starts an array or a run of bytes; -1 is null.
func (e *fetchEncoder) length(n int) {
	if e.flexible {
		e.out = kbin.AppendUvarint(e.out, uint32(n+1))
	} else {
		e.out = kbin.AppendInt32(e.out, int32(n))
	}
}

func (e *fetchEncoder) noTags() {
	if e.flexible {
		e.out = append(e.out, 0)
	}
}
