package records

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// scanLimit is the most routes for which a scan beats a map.
	scanLimit = 8
	// refreshPatience is how long one call waits for an expired route's
	// successor before it goes on with the old one.
	refreshPatience = 500 * time.Millisecond
)

// route is all that the records of one topic and frame prefix need. P is the
// plan that encodes or decodes them.
type route[P any] struct {
	topic string
	// prefix is a frame's head and selector. A writer's routes have none.
	prefix string
	plan   P
	// expired is set by a timer, so that no record pays for reading the clock.
	expired atomic.Bool
	// failing is set once a refresh has found the registry unavailable.
	failing atomic.Bool
	build   func(context.Context) (P, error)
}

// starts reports whether a frame has the route's prefix, which is not empty. No
// prefix starts another, as a head has a fixed size and a selector says how long
// it is. The usual prefix is compared without a call.
func (r *route[P]) starts(data []byte) bool {
	prefix := r.prefix
	return len(data) >= len(prefix) && string(data[:idHead]) == prefix[:idHead] &&
		(len(prefix) == idHead || string(data[idHead:len(prefix)]) == prefix[idHead:])
}

// routeTable never changes once it is published.
type routeTable[P any] struct {
	// all runs from oldest to newest.
	all     []*route[P]
	byTopic map[string][]*route[P]
}

// routes is a bounded set of routes that is read without a lock.
type routes[P any] struct {
	table  atomic.Pointer[routeTable[P]]
	mutex  sync.Mutex
	size   int
	ttl    time.Duration
	stale  func(topic string, err error)
	builds *Cache[*route[P]]
}

// init prepares the set. If its routes expire, they do so after the LatestTTL.
func (rs *routes[P]) init(config Config, expire bool) {
	rs.table.Store(&routeTable[P]{})
	rs.size, rs.builds = config.CacheSize, NewCache[*route[P]](config)
	if expire {
		rs.ttl, rs.stale = config.LatestTTL, config.Stale
	}
}

// clear drops all routes.
func (rs *routes[P]) clear() {
	rs.mutex.Lock()
	defer rs.mutex.Unlock()
	rs.table.Store(&routeTable[P]{})
}

// near returns the routes among which those of a topic are.
func (rs *routes[P]) near(topic string) []*route[P] {
	table := rs.table.Load()
	if table.byTopic != nil {
		return table.byTopic[topic]
	}
	return table.all
}

// starting returns the topic's route whose prefix a frame starts with, or nil.
func (rs *routes[P]) starting(topic string, frame []byte) *route[P] {
	for _, r := range rs.near(topic) {
		if r.starts(frame) && r.topic == topic {
			return r
		}
	}
	return nil
}

// find returns the route with exactly that prefix, or nil.
func (rs *routes[P]) find(topic, prefix string) *route[P] {
	for _, r := range rs.near(topic) {
		if r.topic == topic && r.prefix == prefix {
			return r
		}
	}
	return nil
}

// add returns the route for a prefix, built once for all callers that lack it.
func (rs *routes[P]) add(ctx context.Context, topic string, prefix []byte, build func(context.Context) (P, error)) (*route[P], error) {
	// The caller's buffer may change while the build goes on without it.
	own := string(prefix)
	return rs.builds.Load(ctx, own+topic, 0, func(ctx context.Context) (*route[P], error) {
		if r := rs.find(topic, own); r != nil {
			return r, nil
		}
		plan, err := build(ctx)
		if err != nil {
			return nil, err
		}
		r := &route[P]{topic: topic, prefix: own, plan: plan, build: build}
		rs.replace(nil, r)
		return r, nil
	})
}

// refresh returns the successor of an expired route, or the route itself if the
// registry does not answer soon. Only one caller waits.
func (rs *routes[P]) refresh(ctx context.Context, old *route[P]) (*route[P], error) {
	if !old.expired.CompareAndSwap(true, false) {
		return old, nil
	}
	var next *route[P]
	var err error
	done, failing := make(chan struct{}), old.failing.Load()
	go func() {
		defer close(done)
		next, err = rs.rebuild(context.WithoutCancel(ctx), old)
	}()
	if failing {
		return old, nil
	}
	select {
	case <-done:
		return next, err
	case <-ctx.Done():
	case <-time.After(refreshPatience):
	}
	return old, nil
}

func (rs *routes[P]) rebuild(ctx context.Context, old *route[P]) (*route[P], error) {
	plan, err := old.build(ctx)
	switch {
	case err == nil:
		next := &route[P]{topic: old.topic, prefix: old.prefix, plan: plan, build: old.build}
		rs.replace(old, next)
		return next, nil
	case Transient(err):
		old.failing.Store(true)
		rs.arm(old)
		if rs.stale != nil {
			rs.stale(old.topic, err)
		}
		return old, nil
	default:
		rs.replace(old, nil)
		return nil, err
	}
}

func (rs *routes[P]) arm(r *route[P]) {
	if rs.ttl > 0 {
		time.AfterFunc(rs.ttl, func() { r.expired.Store(true) })
	}
}

// replace publishes a table without old and with next; either may be nil. The
// oldest route makes room.
func (rs *routes[P]) replace(old, next *route[P]) {
	rs.mutex.Lock()
	defer rs.mutex.Unlock()
	all := slices.DeleteFunc(slices.Clone(rs.table.Load().all), func(r *route[P]) bool { return r == old })
	if next != nil {
		all = append(all[max(0, len(all)+1-rs.size):], next)
		rs.arm(next)
	}
	table := &routeTable[P]{all: all}
	if len(all) > scanLimit {
		table.byTopic = map[string][]*route[P]{}
		for _, r := range all {
			table.byTopic[r.topic] = append(table.byTopic[r.topic], r)
		}
	}
	rs.table.Store(table)
}
