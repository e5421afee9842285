package history

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/registry"
)

// The keys of the history topic. Values are JSON, and a new layout takes new keys.
const (
	// eventKey and an ID hold a kanonapi.Event.
	eventKey = "event/"
	// positionKey holds a position, and is written with each batch of events.
	positionKey = "position"
	// cursorKey and a digest of a webhook's URL hold the ID that it has last accepted.
	cursorKey = "webhook/"
)

const (
	// saveInterval lets the events of many writes share one append.
	saveInterval = 500 * time.Millisecond
	// saveRetryInterval is the pause after a failure, such as a missing right.
	saveRetryInterval = 10 * time.Second
	lastSaveTimeout   = 2 * time.Second
	// These keep an append well below Kafka's usual limit of 1 MiB.
	saveBytes      = 256 << 10
	saveTombstones = 5000
	segmentBytes   = 8 << 20
)

func keyOf(id int64) []byte { return strconv.AppendInt([]byte(eventKey), id, 10) }

// position says how far the schemas topic has been saved as events.
type position struct {
	// Log identifies that topic, and Offset is the record of the last saved event.
	Log    string `json:"log"`
	Offset int64  `json:"offset"`
	// Base is added to an offset of that topic to give an event's ID. It is at least 1.
	Base int64 `json:"base"`
	// Expired is the ID of the newest event that is no longer kept.
	Expired int64 `json:"expired"`
}

func (p position) lastID() int64 { return p.Base + p.Offset }

// applySaved takes the records of the history topic.
func (h *History) applySaved(records []registry.Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, record := range records {
		if err := h.applyRecord(string(record.Key), record.Value); err != nil {
			h.config.Logger.Warn("skipped a record of the history topic", "offset", record.Offset, "reason", err)
		}
	}
	h.dropSaved()
	h.announce()
}

func (h *History) applyRecord(key string, value []byte) error {
	switch {
	case value == nil:
		// Only the oldest event is ever deleted.
		if len(h.saved) > 0 && key == string(keyOf(h.saved[0].id)) {
			h.saved = h.saved[1:]
		}
		return nil
	case key == positionKey:
		return json.Unmarshal(value, &h.position)
	case strings.HasPrefix(key, eventKey):
		event, err := decodeSaved(value)
		if err != nil {
			return err
		}
		// Without fencing, a deposed leader can write an event a second time.
		if n := len(h.saved); n == 0 || event.id > h.saved[n-1].id {
			h.saved = append(h.saved, event)
		}
	}
	for _, hook := range h.hooks {
		if key == hook.key {
			return hook.applyCursor(value)
		}
	}
	return nil
}

func decodeSaved(value []byte) (event savedEvent, err error) {
	event.encoded = string(value)
	err = jsontree.ReadFields(event.encoded, func(fields *jsontree.Fields) (err error) {
		event.subject = fields.String("subject")
		event.id, err = strconv.ParseInt(fields.String("id"), 10, 64)
		return err
	})
	return event, err
}

func (h *History) hasUnsaved() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.unsaved) > 0 || slices.ContainsFunc(h.hooks, (*webhook).cursorUnsaved)
}

// keepSaving runs on every node, and is idle while nothing is unsaved. A follower
// only waits to read what the leader has saved.
func (h *History) keepSaving(ctx context.Context) {
	failing := false
	for ctx.Err() == nil {
		changed := h.view().changed
		if !h.hasUnsaved() {
			wait(ctx, changed)
			continue
		}
		pause(ctx, saveInterval)
		if ctx.Err() != nil {
			return
		}
		err := h.side.Ready(ctx)
		if err == nil && h.store.Status().Leading {
			err = h.save(ctx)
		}
		if _, deposed := errors.AsType[*registry.NotLeaderError](err); err == nil || deposed || ctx.Err() != nil {
			failing = false
			continue
		}
		if !failing {
			h.config.Logger.Warn("history is not being saved, so a restart may lose some of it", "reason", err)
		}
		failing = true
		pause(ctx, saveRetryInterval)
	}
}

// save writes the events that are unsaved now, and the webhooks' cursors.
func (h *History) save(ctx context.Context) error {
	for goal := h.view().lastID; ; {
		err := h.side.Write(ctx, h.nextRecordsOnce())
		v := h.view()
		if err != nil || len(v.unsaved) == 0 || v.base+v.unsaved[0].ID > goal {
			return err
		}
	}
}

// nextRecordsOnce spares a write the work of encoding its events each time that it
// decides. The records stay good until some others are saved.
func (h *History) nextRecordsOnce() func() ([]registry.Record, error) {
	var (
		records []registry.Record
		madeAt  position
	)
	return func() ([]registry.Record, error) {
		h.mu.Lock()
		now := h.position
		h.mu.Unlock()
		if records == nil || now != madeAt {
			records, madeAt = h.nextRecords(), now
		}
		return records, nil
	}
}

// nextRecords returns one append: the cursors that have moved, the oldest unsaved
// events, tombstones for those that they push beyond the limit, and the position.
func (h *History) nextRecords() (records []registry.Record) {
	h.mu.Lock()
	v, stored, next := h.viewLocked(), h.saved, position{Log: h.log.ID}
	for _, hook := range h.hooks {
		if hook.cursorUnsaved() {
			records = append(records, registry.Record{Key: []byte(hook.key), Value: strconv.AppendInt(nil, hook.delivered, 10)})
		}
	}
	h.mu.Unlock()
	if len(v.unsaved) == 0 {
		return records
	}

	end := len(v.saved)
	for size := 0; end < v.len() && size < saveBytes; end++ {
		event := v.event(end)
		record := registry.Record{Key: keyOf(event.ID), Value: jsontree.AppendAny(nil, event)}
		records, size = append(records, record), size+len(record.Value)
		next.Base, next.Offset = v.base, event.ID-v.base
	}
	next.Expired = v.expired
	if excess := end - h.config.Limit; excess > 0 {
		next.Expired, _ = v.head(excess - 1)
	}
	for _, old := range stored[:min(len(stored), saveTombstones)] {
		if old.id > next.Expired {
			break
		}
		records = append(records, registry.Record{Key: keyOf(old.id)})
	}
	return append(records, registry.Record{Key: []byte(positionKey), Value: jsontree.AppendAny(nil, next)})
}

func wait(ctx context.Context, changed <-chan struct{}) {
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
