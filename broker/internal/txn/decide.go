package txn

import (
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// fence aborts the open transaction under a new epoch, so that its producer can
// add nothing to it. Only successor may carry on from there.
func (c *Coordinator) fence(t *transaction, successor Producer) error {
	r := t.record
	r.State, r.Previous = stateAborted, successor
	r.Producer.Epoch++
	return c.decide(t, r)
}

// decide durably ends the open transaction as r says.
func (c *Coordinator) decide(t *transaction, r record) error {
	commit := r.State == stateCommitted
	if commit {
		// Records that were acknowledged without fsync must not be lost to half of a commit.
		_, err := c.eachLog(t.Partitions, (*partition.Log).SyncAll)
		if err != nil {
			return journal.Unavailable(err)
		}
	}
	r.Since = c.env.Now().UnixMilli()
	if err := c.groups.Settle(r.Producer.ID, r.Groups, commit, t.change(r)); err != nil {
		return err
	}
	t.record, t.unmarked = r, r.Partitions
	return nil
}

// writeMarkers durably writes the markers that the last decision still lacks.
func (c *Coordinator) writeMarkers(t *transaction) (err error) {
	if len(t.unmarked) == 0 {
		return nil
	}
	t.unmarked, err = c.eachLog(t.unmarked, func(log *partition.Log) error {
		return c.writeMarker(log, t.Producer, t.State == stateCommitted)
	})
	return err
}

func (c *Coordinator) writeMarker(log *partition.Log, p Producer, commit bool) error {
	receipt, err := log.Append(batch.Marker(p.ID, p.Epoch, commit, c.env.Now().UnixMilli()), true)
	if err != nil {
		return err
	}
	return log.Sync(receipt.Next)
}

// eachLog runs a step on the partitions that still exist, side by side, and
// returns those where it failed.
func (c *Coordinator) eachLog(partitions []catalog.Partition, step func(*partition.Log) error) (failed []catalog.Partition, err error) {
	failures := make([]error, len(partitions))
	var steps errgroup.Group
	steps.SetLimit(16)
	for i, p := range partitions {
		if log := c.topics.Log(p); log != nil {
			steps.Go(func() error {
				err := c.env.Guard(func() error { return step(log) })
				if c.topics.Log(p) != nil { // Else the topic was deleted meanwhile.
					failures[i] = err
				}
				return nil
			})
		}
	}
	_ = steps.Wait() // The steps report through failures.
	for i, p := range partitions {
		if failures[i] != nil {
			failed = append(failed, p)
		}
	}
	return failed, errors.Join(failures...)
}
