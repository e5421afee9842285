package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/registry"
)

const (
	readCommitted = 1
	// fetchBytes is what one fetch asks for; a larger batch still comes whole.
	fetchBytes = 2 << 20
	// minFetchTimeout leaves time to carry that much, however short writes are held.
	minFetchTimeout = 2 * time.Second
)

// entry is a record that is known to be committed or aborted.
type entry struct {
	*kgo.Record
	aborted bool
}

func (e entry) record() registry.Record {
	record := registry.Record{Key: e.Key, Value: e.Value, Offset: e.Offset, Timestamp: e.Timestamp.UnixMilli()}
	for _, header := range e.Headers {
		if header.Key == authorHeader {
			record.Author = header.Value
		}
	}
	return record
}

// chunk is a stretch of the topic that holds no part of a transaction without the rest.
type chunk struct {
	entries []entry
	// next is the offset after the chunk, and end the topic's stable end.
	next, end int64
	// compacted says that the stretch has offsets without a record.
	compacted    bool
	endsInMarker bool
}

func (c chunk) committed() []registry.Record {
	records := make([]registry.Record, 0, len(c.entries))
	for _, e := range c.entries {
		if !e.aborted {
			records = append(records, e.record())
		}
	}
	return records
}

// reader reads the topic from its start, for one goroutine.
type reader struct {
	topic        *topic
	timeout      time.Duration
	decompressor kgo.Decompressor

	// start is the topic's first offset, and offset the next to fetch.
	start, offset int64
	// lastEpoch is the leader epoch of the record before offset, or -1. With it
	// a broker can tell that its log has parted from what was read.
	lastEpoch int32
	// open holds the producers whose transaction's marker is still to come.
	open map[int64]bool
}

func newReader(ctx context.Context, t *topic, timeout time.Duration) (*reader, error) {
	r := &reader{
		topic: t, timeout: max(timeout, minFetchTimeout), decompressor: kgo.DefaultDecompressor(),
		lastEpoch: -1, open: map[int64]bool{},
	}
	err := retry(ctx, func() (err error) {
		r.start, err = t.listOffset(ctx, earliest)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read topic %s: %w", t.name, err)
	}
	r.offset = r.start
	return r, nil
}

// read returns the next chunk, which is empty if nothing comes within wait.
// After an error the reader stands where it stood.
func (r *reader) read(ctx context.Context, wait time.Duration) (chunk, error) {
	var c chunk
	offset, epoch := r.offset, r.lastEpoch
	for {
		if err := r.fetchInto(ctx, &c, wait); err != nil {
			r.offset, r.lastEpoch = offset, epoch
			clear(r.open)
			return chunk{}, asNoAnswer(err)
		}
		if len(r.open) == 0 || c.next >= c.end {
			clear(r.open)
			return c, nil
		}
	}
}

func (r *reader) fetchInto(ctx context.Context, c *chunk, wait time.Duration) error {
	partition, err := r.fetch(ctx, wait)
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange), err == nil && partition.DivergingEpoch.EndOffset >= 0:
		return lost(r.topic.name, "has lost records that this node has read")
	case err != nil:
		return err
	case partition.LogStartOffset > r.start:
		return lost(r.topic.name, fmt.Sprintf("has lost its records before offset %d", partition.LogStartOffset))
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: r.offset, KeepControlRecords: true}
	fetched, next := kgo.ProcessFetchPartition(options, partition, r.decompressor, nil)
	if fetched.Err != nil {
		return fmt.Errorf("the batch at offset %d cannot be read: %w", next, fetched.Err)
	}
	r.classify(c, fetched.Records, partition.AbortedTransactions)
	c.compacted = c.compacted || int64(len(fetched.Records)) < next-r.offset
	if next > r.offset {
		r.offset, r.lastEpoch = next, -1
		if n := len(fetched.Records); n > 0 && fetched.Records[n-1].Offset == next-1 {
			r.lastEpoch = fetched.Records[n-1].LeaderEpoch
			r.topic.sawEpoch(r.lastEpoch)
		}
	}
	c.next, c.end = r.offset, partition.LastStableOffset
	return nil
}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// classify adds records to c, marking those of aborted transactions. A producer's
// records are aborted from an abort's first offset up to its next marker.
func (r *reader) classify(c *chunk, records []*kgo.Record, aborts []abortedTransaction) {
	slices.SortFunc(aborts, func(a, b abortedTransaction) int { return int(a.FirstOffset - b.FirstOffset) })
	aborting := map[int64]bool{}
	c.entries = slices.Grow(c.entries, len(records))
	for _, record := range records {
		for ; len(aborts) > 0 && aborts[0].FirstOffset <= record.Offset; aborts = aborts[1:] {
			aborting[aborts[0].ProducerID] = true
		}
		c.endsInMarker = record.Attrs.IsControl()
		switch {
		case record.Attrs.IsControl():
			delete(r.open, record.ProducerID)
			delete(aborting, record.ProducerID)
		case record.Attrs.IsTransactional():
			r.open[record.ProducerID] = true
			c.entries = append(c.entries, entry{record, aborting[record.ProducerID]})
		default:
			c.entries = append(c.entries, entry{Record: record})
		}
	}
}

func (r *reader) fetch(ctx context.Context, wait time.Duration) (fetched *kmsg.FetchResponseTopicPartition, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait+r.timeout)
	defer cancel()
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = r.offset, fetchBytes
	partition.CurrentLeaderEpoch, partition.LastFetchedEpoch = r.topic.epoch.Load(), r.lastEpoch
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.IsolationLevel = -1, readCommitted
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = millis(wait), 1, fetchBytes
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: r.topic.name, TopicID: r.topic.id, Partitions: []kmsg.FetchRequestTopicPartition{partition}},
	}
	_, err = ask(ctx, r.topic.leader, request, func(response *kmsg.FetchResponse) int16 {
		if response.ErrorCode != 0 {
			return response.ErrorCode
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return kerr.ThrottlingQuotaExceeded.Code // A throttled fetch is answered without topics.
		}
		fetched = &response.Topics[0].Partitions[0]
		return fetched.ErrorCode
	})
	return fetched, err
}

// replay hands over chunks up to the present stable end. It gives up after
// patience without progress.
func (r *reader) replay(ctx context.Context, patience time.Duration, each func(chunk)) error {
	step := func(attempt func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return retry(ctx, func() error { return attempt(ctx) })
	}
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	end, err := r.topic.stableEnd(asking)
	for err == nil && r.offset < end {
		err = step(func(ctx context.Context) error {
			from := r.offset
			c, err := r.read(ctx, 0)
			if err != nil {
				return err
			} else if c.next == from {
				return fmt.Errorf("no records come from offset %d, though the topic ends at %d", from, end)
			}
			each(c)
			return nil
		})
	}
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return fmt.Errorf("cannot read topic %s: %w", r.topic.name, err)
	}
	return nil
}

// Dump hands the committed records of a topic to each, in order and up to the
// present end. It writes and creates nothing.
func Dump(ctx context.Context, client []kgo.Opt, topic string, each func([]registry.Record)) error {
	config := Config{Client: client, Topic: topic, Election: &Election{}}.withDefaults()
	kafka, err := newClient(config)
	if err != nil {
		return err
	}
	defer kafka.Close()
	starting, cancel := context.WithTimeout(ctx, config.InitTimeout)
	defer cancel()
	t := newTopic(kafka, config.Topic)
	cluster, err := t.reach(starting, config.WriteTimeout)
	if err != nil {
		return err
	}
	if cluster.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return fmt.Errorf("topic %s does not exist", t.name)
	}
	if err := t.locate(starting); err != nil {
		return err
	}
	return t.readAll(ctx, config.InitTimeout, each)
}

// readAll hands the committed records to each, up to the present end.
func (t *topic) readAll(ctx context.Context, patience time.Duration, each func([]registry.Record)) error {
	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r, err := newReader(starting, t, patience)
	if err != nil {
		return err
	}
	return r.replay(ctx, patience, func(c chunk) { each(c.committed()) })
}
