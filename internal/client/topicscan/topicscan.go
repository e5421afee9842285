// Package topicscan reads a topic once, from its start to where it ended when
// it was opened. It sends its own fetches, since only they show how far a
// partition has been read when its last offsets hold no record to deliver:
// transaction markers, aborted records, or gaps left by compaction.
package topicscan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kanon/kanon/internal/base/kafka/fault"
)

const (
	// partitionsAtOnce and fetchBytes bound the memory of a scan.
	partitionsAtOnce = 4
	fetchBytes       = 256 << 10
	// A broker sends a larger batch whole. After one of over maxReadAhead bytes, the
	// next fetch waits for the visitor.
	maxReadAhead = 4 << 20
	// A partition may fail to advance this often in a row, as during an election.
	attempts  = 20
	retryWait = 500 * time.Millisecond
)

// ErrNoTopic is wrapped by the error for a topic that does not exist.
var ErrNoTopic = errors.New("the cluster has no such topic")

// Isolation says whether a scan has the records of open and aborted transactions.
type Isolation int8

// The values are those of Kafka's protocol.
const (
	Everything    Isolation = 0
	OnlyCommitted Isolation = 1
)

// Partition is the range of offsets that a scan covers, End excluded.
type Partition struct {
	ID         int32
	Start, End int64
	leader     int32
}

// Topic is a topic as it stood at one moment.
type Topic struct {
	Name       string
	Partitions []Partition
	isolation  Isolation
	id         kadm.TopicID
	client     *kgo.Client
}

// Open learns a topic's partitions and their ends.
func Open(ctx context.Context, client *kgo.Client, name string, isolation Isolation) (*Topic, error) {
	t := &Topic{Name: name, isolation: isolation, client: client}
	err := t.open(ctx)
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return nil, unreachable(dial)
	} else if err != nil {
		return nil, fmt.Errorf("opening topic %q: %w", name, err)
	}
	return t, nil
}

// unreachable keeps the address and the cause of a failure to dial.
func unreachable(dial *net.OpError) error {
	if dial.Addr == nil {
		return fmt.Errorf("cannot reach a Kafka broker: %w", dial.Err)
	}
	return fmt.Errorf("cannot reach a Kafka broker at %s: %w", dial.Addr, cmp.Or(errors.Unwrap(dial.Err), dial.Err))
}

func (t *Topic) open(ctx context.Context) error {
	detail, err := t.describe(ctx)
	if err != nil {
		return err
	}
	t.id = detail.ID
	admin := kadm.NewClient(t.client)
	starts, err := admin.ListStartOffsets(ctx, t.Name)
	if err != nil {
		return err
	}
	listEnds := admin.ListEndOffsets
	if t.isolation == OnlyCommitted {
		listEnds = admin.ListCommittedOffsets
	}
	ends, err := listEnds(ctx, t.Name)
	if err != nil {
		return err
	}
	for _, partition := range detail.Partitions.Sorted() {
		start, hasStart := starts.Lookup(t.Name, partition.Partition)
		end, hasEnd := ends.Lookup(t.Name, partition.Partition)
		if !hasStart || !hasEnd {
			return fmt.Errorf("partition %d has no leader", partition.Partition)
		}
		if err := errors.Join(start.Err, end.Err); err != nil {
			return fmt.Errorf("partition %d: %w", partition.Partition, err)
		}
		t.Partitions = append(t.Partitions, Partition{partition.Partition, start.Offset, max(start.Offset, end.Offset), partition.Leader})
	}
	return nil
}

// Uncached makes kadm ask Kafka for metadata. It would otherwise answer from the
// client's cache, which can lack the newest topics and partitions.
func Uncached(ctx context.Context) context.Context { return kadm.WithAuthorizedOps(ctx) }

// describe also renews the client's cache, on which the listing of offsets relies.
func (t *Topic) describe(ctx context.Context) (kadm.TopicDetail, error) {
	metadata, err := kadm.NewClient(t.client).Metadata(Uncached(ctx), t.Name)
	if err != nil {
		return kadm.TopicDetail{}, err
	}
	detail, ok := metadata.Topics[t.Name]
	if !ok || errors.Is(detail.Err, kerr.UnknownTopicOrPartition) {
		return detail, ErrNoTopic
	}
	return detail, detail.Err
}

// Offsets returns how many offsets a scan passes.
func (t *Topic) Offsets() (total int64) {
	for _, p := range t.Partitions {
		total += p.End - p.Start
	}
	return total
}

// Visitor takes a partition's next records, of which there may be none, and the number
// of offsets that the scan has passed since the last call. The records, with their keys,
// values and headers, are valid only during the call.
type Visitor func(records []*kgo.Record, passed int64) error

// Scan gives each partition's records, in order, to a visitor of its own.
// Several partitions are read at once; visitorFor is called from one goroutine.
func (t *Topic) Scan(ctx context.Context, visitorFor func(Partition) Visitor) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partitionsAtOnce)
	for _, partition := range t.Partitions {
		visit := visitorFor(partition)
		group.Go(func() error { return t.scanPartition(ctx, partition, visit) })
	}
	return group.Wait()
}

// scanPartition fetches one step ahead of the visitor. A panic in the visitor is
// returned as an error.
func (t *Topic) scanPartition(ctx context.Context, p Partition, visit Visitor) error {
	group, ctx := errgroup.WithContext(ctx)
	steps := make(chan fetched)
	d := &delivery{topic: t.Name, partition: p.ID, visit: visit, reported: p.Start}
	deliver := func() error {
		for step := range steps {
			err := d.deliver(ctx, step)
			if err != nil {
				return err
			}
		}
		return nil
	}
	group.Go(func() error { return fault.Catch(func() error { return t.fetchAll(ctx, p, steps) }) })
	group.Go(func() error { return fault.Catch(deliver) })
	return group.Wait()
}

// fetchAll sends a partition's batches to steps, and closes it.
func (t *Topic) fetchAll(ctx context.Context, p Partition, steps chan<- fetched) error {
	defer close(steps)
	send := func(step fetched) {
		select {
		case steps <- step:
		case <-ctx.Done():
		}
	}
	for offset := p.Start; offset < p.End && ctx.Err() == nil; {
		step, err := t.advance(ctx, &p, offset)
		if err != nil {
			return readError(t.Name, p.ID, offset, err)
		}
		offset = step.end
		send(step)
		if step.size > maxReadAhead {
			send(fetched{start: offset, end: offset}) // This waits until the large step is done with.
		}
	}
	return ctx.Err()
}

func readError(topic string, partition int32, offset int64, cause error) error {
	return fmt.Errorf("reading topic %q, partition %d, at offset %d: %w", topic, partition, offset, cause)
}

// errStalled is a fetch that brought nothing although more must be there.
var errStalled = errors.New("the broker sends no records")

// advance fetches until it gets past offset, following a change of leader.
func (t *Topic) advance(ctx context.Context, p *Partition, offset int64) (fetched, error) {
	for attempt := 1; ; attempt++ {
		step, err := t.fetch(ctx, *p, offset)
		code, isKafkaError := errors.AsType[*kerr.Error](err)
		permanent := isKafkaError && !code.Retriable
		if err == nil || permanent || attempt == attempts {
			return step, err
		}
		select {
		case <-time.After(retryWait):
		case <-ctx.Done():
			return step, ctx.Err()
		}
		if detail, err := t.describe(ctx); err == nil {
			p.leader = detail.Partitions[p.ID].Leader
		}
	}
}

func (t *Topic) fetch(ctx context.Context, p Partition, offset int64) (fetched, error) {
	response, err := t.request(p.ID, offset).RequestWith(ctx, t.client.Broker(int(p.leader)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return fetched{}, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return fetched{}, errStalled
	}
	raw := &response.Topics[0].Partitions[0]
	if raw.ErrorCode == kerr.OffsetOutOfRange.Code {
		return t.skipExpired(ctx, p, offset)
	}
	if raw.ErrorCode != 0 {
		return fetched{}, kerr.ErrorForCode(raw.ErrorCode)
	}
	step, readable := fetched{start: offset, end: offset}, raw.HighWatermark
	if t.isolation == OnlyCommitted {
		step.aborted, readable = raw.AbortedTransactions, raw.LastStableOffset
		slices.SortFunc(step.aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	}
	err = step.split(raw.RecordBatches)
	switch {
	case err != nil:
		return fetched{}, err
	case len(raw.RecordBatches) == 0 && readable >= p.End:
		step.end = p.End // Compaction has left nothing from here on.
	case step.end == offset:
		return fetched{}, errStalled
	}
	step.end = min(step.end, p.End)
	return step, nil
}

// skipExpired passes the records that retention removed during the scan.
func (t *Topic) skipExpired(ctx context.Context, p Partition, offset int64) (fetched, error) {
	starts, err := kadm.NewClient(t.client).ListStartOffsets(ctx, t.Name)
	if err != nil {
		return fetched{}, err
	}
	if start, ok := starts.Lookup(t.Name, p.ID); ok && start.Err == nil && start.Offset > offset {
		return fetched{start: offset, end: min(start.Offset, p.End)}, nil
	}
	return fetched{}, kerr.OffsetOutOfRange
}

func (t *Topic) request(partition int32, offset int64) *kmsg.FetchRequest {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, fetchBytes
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.TopicID, topic.Partitions = t.Name, t.id, []kmsg.FetchRequestTopicPartition{wanted}
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.MaxBytes, request.IsolationLevel = -1, fetchBytes, int8(t.isolation)
	request.Topics = []kmsg.FetchRequestTopic{topic}
	return request
}
