package txn

import (
	"slices"
	"time"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/group"
	"github.com/kanon/kanon/broker/internal/journal"
)

// Reset returns the changes that make a journal safe to use although it may have
// lost entries. A transactional ID's entry may be out of date, and could then commit
// a later transaction or repeat an epoch, so all are dropped and their producers start
// anew. Producer IDs go on from the time in microseconds, which is beyond any that the
// lost entries can have reserved.
func Reset(state journal.State, now time.Time) ([]journal.Change, error) {
	reserved, err := reservedIDs(state)
	changes := slices.Concat(journal.Deletions(state.Keys(keyPrefix)), group.DropStaged(state))
	return append(changes, journal.Change{Key: idsKey, Value: max(reserved, now.UnixMicro())}), err
}

// AbortOrphans aborts the transactions that are open in a partition and not in the
// journal, and returns how many markers that took. Only damage leaves such a
// transaction, which would hold up read_committed consumers for good. No client may be connected.
func (c *Coordinator) AbortOrphans() (aborted int, err error) {
	type claim struct {
		producerID int64
		partition  catalog.Partition
	}
	known := map[claim]bool{}
	for _, t := range c.transactions {
		pending := t.unmarked
		if t.State == stateOpen {
			pending = t.Partitions
		}
		for _, p := range pending {
			known[claim{t.Producer.ID, p}] = true
		}
	}
	for _, topic := range c.topics.All() {
		for i, log := range topic.Logs {
			for id, epoch := range log.OpenTransactions() {
				if known[claim{id, catalog.Partition{Topic: topic.ID, Index: int32(i)}}] {
					continue
				}
				err := c.writeMarker(log, Producer{id, epoch}, false)
				if err != nil {
					return aborted, err
				}
				aborted++
			}
		}
	}
	return aborted, nil
}
