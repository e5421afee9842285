package ui

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/topicscan"
)

const (
	recordsPerPage = 25
	// A page looks for its records in rounds of at most maxRoundOffsets, and starts no
	// round after searchTime. It then says how far it came, and offers to go on.
	maxRoundOffsets = 50_000
	searchTime      = 3 * time.Second
)

// window is the stretch of a topic that one page covers. It grows from a cursor in
// each partition, towards the older or the newer records.
type window struct {
	topic   topicscan.Topic
	forward bool
	lanes   []lane
}

// lane is one partition's part of a window.
type lane struct {
	topicscan.Partition
	// The page covers the offsets from low up to high.
	low, high int64
	// found holds at most a page of wanted records, the nearest to the cursor first.
	found []place
}

type place struct {
	partition int32
	offset    int64
	time      time.Time
}

// newWindow takes a cursor: an offset for each partition, with commas between them, or
// one for all. Without one it starts at the topic's end.
func newWindow(topic topicscan.Topic, cursor string, forward bool) (*window, bool) {
	w, offsets := &window{topic: topic, forward: forward}, strings.Split(cursor, ",")
	for i, partition := range topic.Partitions {
		at := partition.End
		if cursor != "" {
			given, err := strconv.ParseInt(offsets[min(i, len(offsets)-1)], 10, 64)
			if err != nil {
				return nil, false
			}
			at = max(partition.Start, min(partition.End, given))
		}
		w.lanes = append(w.lanes, lane{Partition: partition, low: at, high: at})
	}
	return w, true
}

func (w *window) exhausted(l lane) bool {
	return w.forward && l.high == l.End || !w.forward && l.low == l.Start
}

// search widens the window until each partition has a page of wanted records or no
// more offsets. It keeps only their places, so that many partitions take little memory.
func (w *window) search(ctx context.Context, wanted func(*kgo.Record) bool) error {
	deadline := time.Now().Add(searchTime)
	for reach := int64(recordsPerPage); time.Now().Before(deadline); reach = min(4*reach, maxRoundOffsets) {
		var open []*lane
		for i, l := range w.lanes {
			if len(l.found) < recordsPerPage && !w.exhausted(l) {
				open = append(open, &w.lanes[i])
			}
		}
		if len(open) == 0 {
			break
		}
		step := min(reach, max(recordsPerPage, maxRoundOffsets/int64(len(open))))
		if err := w.widen(ctx, open, step, wanted); err != nil {
			return err
		}
	}
	return nil
}

func (w *window) widen(ctx context.Context, lanes []*lane, step int64, wanted func(*kgo.Record) bool) error {
	var ranges []topicscan.Partition
	for _, l := range lanes {
		next := l.Partition
		if w.forward {
			next.Start, next.End = l.high, min(l.End, l.high+step)
		} else {
			next.Start, next.End = max(l.Start, l.low-step), l.low
		}
		l.low, l.high, ranges = min(l.low, next.Start), max(l.high, next.End), append(ranges, next)
	}
	found := map[int32][]place{}
	err := scanRanges(ctx, w.topic, ranges, func(record *kgo.Record) {
		if wanted(record) {
			found[record.Partition] = append(found[record.Partition], place{record.Partition, record.Offset, record.Timestamp})
		}
	})
	for _, l := range lanes {
		if !w.forward {
			slices.Reverse(found[l.ID])
		}
		l.found = append(l.found, found[l.ID]...)
		w.keep(l, recordsPerPage)
	}
	return err
}

// keep drops all but a lane's nearest records, and leaves the others to the next page.
func (w *window) keep(l *lane, count int) {
	if len(l.found) <= count {
		return
	}
	if first := l.found[count].offset; w.forward {
		l.high = first
	} else {
		l.low = first + 1
	}
	l.found = slices.Clone(l.found[:count])
}

// choose merges the partitions by time, each in its own order, and narrows the window to
// one page. It returns the page's records, newest first.
func (w *window) choose() (chosen []place) {
	taken := make([]int, len(w.lanes))
	for len(chosen) < recordsPerPage {
		best := -1
		var next place
		for i, l := range w.lanes {
			if taken[i] == len(l.found) {
				continue
			}
			if head := l.found[taken[i]]; best < 0 || head.time.Before(next.time) == w.forward {
				best, next = i, head
			}
		}
		if best < 0 {
			break
		}
		chosen = append(chosen, next)
		taken[best]++
	}
	for i := range w.lanes {
		w.keep(&w.lanes[i], taken[i])
	}
	if w.forward {
		slices.Reverse(chosen)
	}
	return chosen
}

// read visits the records at the lanes' places, with one fetch for those that lie close.
func (w *window) read(ctx context.Context, visit func(*kgo.Record)) error {
	const closeEnough = 100
	var ranges []topicscan.Partition
	for _, l := range w.lanes {
		for _, p := range slices.SortedFunc(slices.Values(l.found), func(a, b place) int { return cmp.Compare(a.offset, b.offset) }) {
			if last := len(ranges) - 1; last < 0 || ranges[last].ID != l.ID || p.offset-ranges[last].End > closeEnough {
				ranges = append(ranges, l.Partition)
				ranges[last+1].Start = p.offset
			}
			ranges[len(ranges)-1].End = p.offset + 1
		}
	}
	return scanRanges(ctx, w.topic, ranges, visit)
}

// cursors returns those of the older and the newer page, or "" where the topic ends.
func (w *window) cursors() (older, newer string) {
	var lows, highs []string
	for _, l := range w.lanes {
		lows, highs = append(lows, strconv.FormatInt(l.low, 10)), append(highs, strconv.FormatInt(l.high, 10))
	}
	if slices.ContainsFunc(w.lanes, func(l lane) bool { return l.low > l.Start }) {
		older = strings.Join(lows, ",")
	}
	if slices.ContainsFunc(w.lanes, func(l lane) bool { return l.high < l.End }) {
		newer = strings.Join(highs, ",")
	}
	return older, newer
}

// offsets counts the offsets that the window covers.
func (w *window) offsets() (count int64) {
	for _, l := range w.lanes {
		count += l.high - l.low
	}
	return count
}

// scanRanges visits the records in some ranges of a topic's partitions, one at a time.
// A record is valid only during the call.
func scanRanges(ctx context.Context, topic topicscan.Topic, ranges []topicscan.Partition, visit func(*kgo.Record)) error {
	topic.Partitions = ranges
	var visiting sync.Mutex
	return topic.Scan(ctx, func(topicscan.Partition) topicscan.Visitor {
		return func(records []*kgo.Record, _ int64) error {
			visiting.Lock()
			defer visiting.Unlock()
			for _, record := range records {
				if err := ctx.Err(); err != nil {
					return err
				}
				visit(record)
			}
			return nil
		}
	})
}
