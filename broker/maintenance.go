package broker

import (
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kanon/kanon/broker/internal/partition"
)

// A log is checkpointed once it has grown by checkpointBytes, which bounds what
// recovery reads.
const (
	checkpointBytes   = 64 << 20
	checkpointsAtOnce = 4
	checkpointPoll    = time.Second
)

func (b *Broker) startMaintenance() {
	b.every(checkpointPoll, "checkpointing", func() error { return b.checkpoint(checkpointBytes) })
	b.every(b.settings.CheckpointInterval, "checkpointing", func() error { return b.checkpoint(0) })
	b.every(b.settings.CleanerBackoff, "compaction", b.compact)
	b.every(b.settings.RetentionInterval, "retention", b.expire)
	b.every(b.settings.RetentionInterval, "expiring offsets", b.groups.Expire)
	b.every(b.settings.TransactionCheckInterval, "finishing transactions", b.transactions.Sweep)
}

// every repeats a job until Close. A failure that repeats is logged once.
func (b *Broker) every(pause time.Duration, name string, job func() error) {
	b.start(func() {
		for failing := false; ; {
			select {
			case <-b.ctx.Done():
				return
			case <-time.After(pause):
			}
			err := b.env.Guard(job)
			if err != nil && !failing {
				b.env.Logger.Error("background work failed and will be tried again", "work", name, "error", err)
			}
			failing = err != nil
		}
	})
}

// eachLog runs a job on every log, so many at a time, and returns the first failure.
func (b *Broker) eachLog(atOnce int, job func(*partition.Log) error) error {
	var jobs errgroup.Group
	jobs.SetLimit(atOnce)
	start := func(log *partition.Log) {
		jobs.Go(func() error { return b.env.Guard(func() error { return job(log) }) })
	}
	start(b.journal.Log)
	for _, t := range b.topics.All() {
		for _, log := range t.Logs {
			start(log)
		}
	}
	return jobs.Wait()
}

// checkpoint writes the manifest of each log that has grown by more than slack bytes.
func (b *Broker) checkpoint(slack int64) error {
	err := b.eachLog(checkpointsAtOnce, func(log *partition.Log) error { return log.Checkpoint(slack) })
	if slack == 0 {
		err = errors.Join(err, b.env.Watermarks.Sync())
	}
	return err
}

func (b *Broker) compact() error {
	maxKeys := int(b.settings.CleanerBytes / partition.KeyCost)
	return b.eachLog(1, func(log *partition.Log) error { return log.Compact(b.ctx, maxKeys) })
}

// expire may need the reserve, as an active segment goes only after a roll.
func (b *Broker) expire() error {
	return b.topics.WithReserve(func() error {
		return b.eachLog(1, func(log *partition.Log) error { return log.Expire(b.settings.ProducerExpiry.Milliseconds()) })
	})
}
