package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

const (
	// streamWindow is how many records of one stream may await their reports. After
	// every streamWindowBytes, the stream waits for all reports before it reads on.
	streamWindow      = 256
	streamWindowBytes = 1 << 20
	// reauthenticateInterval is how often a stream checks its caller's credentials and rights again.
	reauthenticateInterval = 10 * time.Second
)

// stream is the answer of a route that lasts, counted against the limit on those.
func (c *call) stream(send httpd.Streamed) (any, error) {
	open := c.openStreams.Add(1)
	// The request's context ends with its handler, also if the answer is never sent.
	context.AfterFunc(c.Context(), func() { c.openStreams.Add(-1) })
	if open > int64(c.config.MaxStreams) {
		return nil, refuse(http.StatusTooManyRequests, "This node has its limit of %d open streams (proxy-max-streams).", c.config.MaxStreams)
	}
	return httpd.Streamed(func(ctx context.Context, w *httpd.Stream) {
		c.context, c.authenticatedAt = c.WithCaller(ctx), time.Now()
		send(ctx, w)
	}), nil
}

// stillAllowed ends a stream whose token has expired, or whose right on its topic has been taken away.
func (c *call) stillAllowed(right registry.Right) error {
	if c.Principal == nil || time.Since(c.authenticatedAt) < reauthenticateInterval {
		return nil
	}
	c.authenticatedAt = time.Now()
	if err := c.Authenticate(); err != nil {
		return err
	}
	return c.requireTopic(right, c.Var("topic"))
}

// produceStream reads records and writes their reports at the same time, in order.
func produceStream(c *call) (any, error) {
	if err := c.requireTopic(registry.Write, c.Var("topic")); err != nil {
		return nil, err
	}
	return c.stream(func(ctx context.Context, w *httpd.Stream) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		sent, reported := make(chan *entry, streamWindow), make(chan struct{})
		go func() {
			defer close(reported)
			if c.writeReports(w, c.Var("cluster"), sent) != nil {
				cancel()
			}
			for range sent { //nolint:revive // The client has gone, and these reports are dropped.
			}
		}()
		defer func() {
			close(sent)
			<-reported
		}()
		c.readEntries(ctx, w, sent)
	})
}

// readEntries sends the body's records, until it ends or cannot be read further.
func (c *call) readEntries(ctx context.Context, w *httpd.Stream, sent chan<- *entry) {
	objects := w.Objects(ctx, time.Now().Add(c.config.maxStreamDuration))
	defer objects.Close()
	unreportedBytes := 0
	for fatal := false; !fatal; {
		text, err := objects.Next()
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return
		}
		if err == nil {
			err = c.stillAllowed(registry.Write)
		}
		if limit := c.config.maxEntryBytes; err == nil && limit > 0 && len(text) > limit {
			err = refuse(http.StatusRequestEntityTooLarge, "The record is larger than the limit of %d bytes (api.v3.produce.request.size.limit.max.bytes).", limit)
		}
		e := &entry{failure: err}
		fatal = err != nil
		if !fatal {
			e.failure = readEntry(text, e, c.Var("topic"))
			c.sendEntry(e)
		}
		unreportedBytes += len(text)
		if unreportedBytes > streamWindowBytes {
			e.reported, unreportedBytes = make(chan struct{}), 0
		}
		// The channel is always emptied, so a record that was sent gets its report even while the server stops.
		sent <- e
		if e.reported != nil {
			select {
			case <-e.reported:
			case <-ctx.Done():
				return
			}
		}
	}
}

func readEntry(text []byte, e *entry, topic string) error {
	var complete func() error
	err := readBody(text, func(b *body) (fields []field) {
		fields, complete = entryFields(b, e, topic)
		return fields
	})
	if err != nil {
		return err
	}
	return complete()
}

// writeReports goes on when the server stops, so that the client learns of every record that was sent.
func (p *Proxy) writeReports(w *httpd.Stream, cluster string, sent <-chan *entry) error {
	var line []byte
	for e := range sent {
		report, written := p.report(context.Background(), cluster, e)
		if written {
			report["error_code"] = http.StatusOK
		}
		line = append(jsontree.AppendAny(line[:0], report), "\r\n"...)
		_, err := w.Write(line)
		if err == nil && len(sent) == 0 {
			err = w.Flush()
		}
		if err != nil {
			return err
		}
		if e.reported != nil {
			close(e.reported)
		}
	}
	return nil
}
