// Package history remembers the registry's changes, and tells others of them:
// as a list, as a feed of server-sent events, and by webhooks.
//
// Every node derives the same events from the schemas topic as it applies it, and
// each record there names its author. Compaction removes old records, though, so
// the leader saves the events to a side topic a moment later, with its position
// in the schemas topic. A write never waits for that. If the leader fails first,
// the next one, or the same after a restart, derives the unsaved events again.
package history

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"log/slog"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/store"
)

// Config says where history is kept, and who is told of it.
type Config struct {
	Topic string
	// Limit is the number of events that are kept.
	Limit    int
	Webhooks []string
	// Secrets sign each delivery, one signature for each.
	Secrets []string
	Logger  *slog.Logger
}

// History is a [registry.Watcher]. It is set up in three steps: New, Load before
// the schemas topic is replayed, and Start after that.
type History struct {
	config Config
	store  *store.Store
	side   *store.Side
	hooks  []*webhook
	stop   context.CancelFunc
	tasks  sync.WaitGroup

	mu sync.Mutex
	// saved are the events in the side topic, oldest first, and position says how
	// far they reach. Elements are never changed, so a reader may keep the slice.
	saved    []savedEvent
	position position
	// unsaved are the events after position. Their IDs are still offsets.
	unsaved []kanonapi.Event
	// lost is the offset of the newest unsaved event that the limit pushed out, or -1.
	lost int64
	// log is the schemas topic as this node found it at the start.
	log store.Extent
	// outdatedBase is the base of a position that lies beyond the end of that topic, or 0.
	outdatedBase int64
	// changed is closed and replaced when there are new events.
	changed chan struct{}
}

// savedEvent keeps an event encoded, which takes a third of the memory.
type savedEvent struct {
	id      int64
	subject string
	encoded string
}

// New checks the config.
func New(config Config) (*History, error) {
	h := &History{config: config, lost: -1, changed: make(chan struct{}), stop: func() {}}
	for _, address := range config.Webhooks {
		hook, err := newWebhook(h, address)
		if err != nil {
			return nil, err
		}
		h.hooks = append(h.hooks, hook)
	}
	return h, nil
}

// Load reads the saved events. A node that may not read them goes on with what
// it can derive from the schemas topic.
func (h *History) Load(ctx context.Context, s *store.Store) (err error) {
	h.store, h.side = s, s.Side(store.SideConfig{Topic: h.config.Topic, Apply: h.applySaved, UnusedKey: []byte("noop"), SegmentBytes: segmentBytes})
	if err := h.side.Ready(ctx); err != nil && ctx.Err() == nil {
		h.config.Logger.Warn("the saved history cannot be read, so older changes are not shown and webhooks wait", "reason", err)
	}
	// The position is taken first. As the schemas topic only grows, it must then lie within that.
	h.mu.Lock()
	earlier := h.position
	h.mu.Unlock()
	log, err := s.Extent(ctx)

	h.mu.Lock()
	defer h.mu.Unlock()
	h.log = log
	if earlier.Log == log.ID && earlier.Offset >= log.End {
		h.outdatedBase = earlier.Base
	}
	return err
}

// Start begins to save events and to deliver them, whenever this node leads.
func (h *History) Start() {
	h.mu.Lock()
	for _, hook := range h.hooks {
		hook.begin(h.position.lastID())
	}
	h.mu.Unlock()

	ctx, stop := context.WithCancel(context.Background())
	h.stop = stop
	h.tasks.Go(func() { h.keepSaving(ctx) })
	for _, hook := range h.hooks {
		h.tasks.Go(func() { hook.run(ctx) })
	}
}

// Stop ends the deliveries, and saves what is unsaved if this node leads.
func (h *History) Stop() {
	h.stop()
	h.tasks.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), lastSaveTimeout)
	defer cancel()
	if h.hasUnsaved() && h.store.Status().Leading {
		_ = h.save(ctx) // The next leader derives the same events.
	}
}

// Wants implements [registry.Watcher]. Without a position, a replay gives only the
// records that have an author. Of others, compaction may have left a false picture.
func (h *History) Wants(record *registry.Record) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.positionHolds() {
		return record.Offset > h.position.Offset
	}
	return record.Offset >= h.log.End || record.Author != nil && h.outdatedBase == 0
}

// Applied implements [registry.Watcher].
func (h *History) Applied(events []kanonapi.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unsaved = append(h.unsaved, events...)
	h.dropSaved()
	if excess := len(h.unsaved) - h.config.Limit; excess > 0 {
		h.lost, h.unsaved = h.unsaved[excess-1].ID, h.unsaved[excess:]
	}
	h.announce()
}

// The methods down to view are called under mu.

// positionHolds is false if nothing is saved, or if the schemas topic has been
// replaced or cut short since, as by a restore. Its offsets then mean other records.
func (h *History) positionHolds() bool {
	return h.position.Base != 0 && h.position.Log == h.log.ID && h.position.Base != h.outdatedBase
}

// base is what turns an offset into an event's ID. For a new schemas topic it is
// chosen so that IDs go on growing.
func (h *History) base() int64 {
	if h.positionHolds() {
		return h.position.Base
	}
	return h.position.lastID() + 1
}

func (h *History) lastID() int64 {
	if n := len(h.unsaved); n > 0 {
		return h.base() + h.unsaved[n-1].ID
	}
	return h.position.lastID()
}

// dropSaved forgets the unsaved events that the position now covers.
func (h *History) dropSaved() {
	if !h.positionHolds() {
		return
	}
	covered, _ := slices.BinarySearchFunc(h.unsaved, h.position.Offset+1, func(e kanonapi.Event, offset int64) int { return cmp.Compare(e.ID, offset) })
	h.unsaved = h.unsaved[covered:]
	if len(h.unsaved) == 0 {
		h.unsaved = nil
	}
}

func (h *History) announce() {
	close(h.changed)
	h.changed = make(chan struct{})
}

// view is the history at one moment.
type view struct {
	saved   []savedEvent
	unsaved []kanonapi.Event
	base    int64
	// lastID is the ID of the newest event, and expired that of the newest that
	// is no longer kept. Either is 0 if there is none.
	lastID, expired int64
	// changed is closed once the view is out of date.
	changed <-chan struct{}
}

func (h *History) view() view {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.viewLocked()
}

func (h *History) viewLocked() view {
	v := view{saved: h.saved, unsaved: h.unsaved, base: h.base(), lastID: h.lastID(), expired: h.position.Expired, changed: h.changed}
	if h.lost >= 0 && (!h.positionHolds() || h.lost > h.position.Offset) {
		// Events are missing between the saved and the unsaved ones, so only the later count.
		v.expired = v.base + h.lost
	}
	kept, _ := slices.BinarySearchFunc(v.saved, v.expired+1, func(e savedEvent, id int64) int { return cmp.Compare(e.id, id) })
	v.saved = v.saved[kept:]
	return v
}

func (v view) len() int { return len(v.saved) + len(v.unsaved) }

// head returns an event's ID and subject without decoding it. Index 0 is the oldest.
func (v view) head(i int) (id int64, subject string) {
	if i < len(v.saved) {
		return v.saved[i].id, v.saved[i].subject
	}
	event := &v.unsaved[i-len(v.saved)]
	return v.base + event.ID, event.Subject
}

func (v view) event(i int) (event kanonapi.Event) {
	if i < len(v.saved) {
		_ = json.Unmarshal([]byte(v.saved[i].encoded), &event) // applySaved has found it to be JSON.
		return event
	}
	event = v.unsaved[i-len(v.saved)]
	event.ID += v.base
	return event
}

// indexAfter returns the index of the oldest event whose ID is higher.
func (v view) indexAfter(id int64) int {
	return sort.Search(v.len(), func(i int) bool {
		other, _ := v.head(i)
		return other > id
	})
}

// after yields the events that follow an ID and whose subject is wanted, oldest
// first. If some that follow it are no longer kept, a gap stands for them.
func (v view) after(id int64, wanted func(subject string) bool) iter.Seq[kanonapi.Event] {
	return func(yield func(kanonapi.Event) bool) {
		if id < v.expired && !yield(gap(v.expired)) {
			return
		}
		for i := v.indexAfter(id); i < v.len(); i++ {
			if _, subject := v.head(i); wanted(subject) && !yield(v.event(i)) {
				return
			}
		}
	}
}

func gap(id int64) kanonapi.Event {
	return kanonapi.Event{ID: id, Type: kanonapi.HistoryGap, Time: time.Now().UTC().Truncate(time.Millisecond)}
}

// Backlog is the number of events that are not saved yet.
func (h *History) Backlog() int64 { return int64(len(h.view().unsaved)) }
