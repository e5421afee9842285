package partition

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/internal/base/kafka/batch"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

// recentBatches is how many requests an idempotent producer may have in flight.
const recentBatches = 5

// Receipt says where a batch was stored.
type Receipt struct {
	Offset       int64 `json:"offset"`
	Next         int64 `json:"next"`
	MaxTimestamp int64 `json:"maxTimestamp"`
}

type recentBatch struct {
	Receipt
	Sequence int32 `json:"sequence"`
}

type producer struct {
	Epoch        int16 `json:"epoch"`
	NextSequence int32 `json:"nextSequence"`
	LastWrite    int64 `json:"lastWrite"`
	// Recent is replaced, never changed, so that copies can share it.
	Recent []recentBatch `json:"recent"`
}

// Aborted is a transaction whose records consumers must drop.
type Aborted struct {
	ProducerID  int64 `json:"producer"`
	FirstOffset int64 `json:"first"`
	// Marker is the offset of the marker, and Stable the stable offset after it.
	Marker int64 `json:"marker"`
	Stable int64 `json:"stable"`
}

func compareMarker(a Aborted, offset int64) int { return cmp.Compare(a.Marker, offset) }

// producerState is what a log's batches say about producers and their transactions.
// Its JSON is part of the manifest.
type producerState struct {
	Producers map[int64]producer `json:"producers"`
	// Open holds the first offset of each producer's open transaction.
	Open map[int64]int64 `json:"open"`
	// Aborted is in the order of the markers.
	Aborted []Aborted `json:"aborted"`
}

func (ps *producerState) clone() producerState {
	return producerState{maps.Clone(ps.Producers), maps.Clone(ps.Open), slices.Clone(ps.Aborted)}
}

// check refuses a batch that is out of turn, and finds one that is stored already.
func (ps *producerState) check(b batch.Batch) (stored *Receipt, err error) {
	id := b.ProducerID()
	p, known := ps.Producers[id]
	if !known || b.Control() {
		return nil, nil
	}
	if b.ProducerEpoch() < p.Epoch {
		return nil, fault.New(kerr.InvalidProducerEpoch, "producer %d has epoch %d, not %d", id, p.Epoch, b.ProducerEpoch())
	}
	if b.ProducerEpoch() > p.Epoch {
		p = producer{}
	}
	for i, recent := range p.Recent {
		if recent.Sequence == b.Sequence() && recent.Next-recent.Offset == int64(b.Count()) {
			return &p.Recent[i].Receipt, nil
		}
	}
	if b.Sequence() != p.NextSequence {
		return nil, fault.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence number %d, not %d", id, b.Sequence(), p.NextSequence)
	}
	if _, open := ps.Open[id]; open && !b.Transactional() {
		return nil, fault.New(kerr.InvalidTxnState, "producer %d has a transaction open, and the batch is not part of it", id)
	}
	return nil, nil
}

// expect holds a new producer's place for a batch that it will send again.
func (ps *producerState) expect(b batch.Batch, now int64) {
	if _, known := ps.Producers[b.ProducerID()]; !known && b.ProducerID() >= 0 && !b.Control() {
		ps.Producers[b.ProducerID()] = producer{Epoch: b.ProducerEpoch(), NextSequence: b.Sequence(), LastWrite: now}
	}
}

func receiptOf(b batch.Batch) Receipt {
	return Receipt{b.BaseOffset(), b.NextOffset(), b.MaxTimestamp()}
}

// apply accounts for a stored batch, both live and in recovery.
func (ps *producerState) apply(b batch.Batch, now int64) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	p, known := ps.Producers[id]
	if b.ProducerEpoch() > p.Epoch {
		p = producer{Epoch: b.ProducerEpoch()}
	}
	p.LastWrite = now
	first, open := ps.Open[id]
	if b.Control() {
		delete(ps.Open, id)
		if open && !b.Commits() {
			ps.Aborted = append(ps.Aborted, Aborted{id, first, b.BaseOffset(), ps.stable(b.NextOffset())})
		}
		if !known {
			return // Its sequence number is not known either.
		}
	} else {
		older := p.Recent[max(0, len(p.Recent)-recentBatches+1):]
		p.Recent = slices.Concat(older, []recentBatch{{receiptOf(b), b.Sequence()}})
		p.NextSequence = b.NextSequence()
		if b.Transactional() && !open {
			ps.Open[id] = b.BaseOffset()
		}
	}
	ps.Producers[id] = p
}

// stable returns the first offset of the oldest open transaction, or else end.
func (ps *producerState) stable(end int64) int64 {
	for _, first := range ps.Open {
		end = min(end, first)
	}
	return end
}

// abortedBetween returns the aborted transactions that overlap the offsets from
// start up to end.
func (ps *producerState) abortedBetween(start, end int64) []Aborted {
	first, _ := slices.BinarySearchFunc(ps.Aborted, start, compareMarker)
	var found []Aborted
	for _, a := range ps.Aborted[first:] {
		if a.FirstOffset < end {
			found = append(found, a)
		}
		if a.Stable >= end {
			break // Every later one began after end.
		}
	}
	return found
}

// forgetIdle drops the producers that last wrote before a time.
func (ps *producerState) forgetIdle(before int64) {
	maps.DeleteFunc(ps.Producers, func(id int64, p producer) bool {
		_, open := ps.Open[id]
		return !open && p.LastWrite < before
	})
}
