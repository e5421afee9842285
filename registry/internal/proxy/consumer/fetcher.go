package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// fetchBytes is what one fetch asks of one broker.
	fetchBytes = 1 << 20
	// expandedBytes is how much a fetcher decompresses ahead of its reader. It can
	// be passed by one batch, which maxBatchBytes bounds.
	expandedBytes = 4 << 20
	maxBatchBytes = 100 << 20
	// recordOverhead is about the memory that a record takes besides its bytes.
	recordOverhead = 200
	// budgetPause is how long a fetcher waits for others to release memory.
	budgetPause = 50 * time.Millisecond
	// verifyTimeout bounds the request for the topics' IDs that follows a poll.
	verifyTimeout = 5 * time.Second
)

// ErrBudget is the error of a read that could not fetch, because the records
// that wait for other readers fill the Budget.
var ErrBudget = errors.New("the records that wait for their readers fill the limit")

// errEnough ends a fetch at a batch that is not to be decompressed yet. franz-go
// keeps the records before that batch, and fetches it again after the next poll.
var errEnough = errors.New("enough is buffered")

// Budget bounds the bytes of fetched records that all fetchers hold together.
// Each fetcher can pass it by the one fetch that it has under way at each broker.
type Budget struct {
	limit int64
	// expanding lets one batch at a time be decompressed, so that each is
	// counted before the next is admitted.
	expanding sync.Mutex

	mu   sync.Mutex
	held int64
}

// NewBudget returns a budget of so many bytes.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// Held returns the bytes that fetchers hold now.
func (b *Budget) Held() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.held
}

func (b *Budget) spent() bool { return b.Held() >= b.limit }

// Start is a partition's first offset to fetch, with the ID of the topic in which it counts.
type Start struct {
	Offset  int64
	TopicID TopicID
}

// Fetcher reads given partitions from given offsets, outside any group. One
// goroutine at a time may use it.
type Fetcher struct {
	client *kgo.Client
	budget *Budget
	from   map[Partition]Start
	// records have been polled and not yet popped. failure follows them.
	records []*kgo.Record
	failure error

	// These are the fetcher's part of the budget, under its lock: the bytes that
	// wait in the client, and those of the last poll.
	unpolled, polled int64
	closed           bool
}

// NewFetcher starts fetching. Transaction markers are among its records, so that
// a reader's position can pass them. It fails with a [ReplacedError] rather than
// apply an offset to a later topic of the same name.
func NewFetcher(kafka []kgo.Opt, budget *Budget, from map[Partition]Start) (*Fetcher, error) {
	if budget.spent() {
		return nil, ErrBudget
	}
	offsets := map[string]map[int32]kgo.Offset{}
	for p, start := range from {
		if offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.Offset{}
		}
		offsets[p.Topic][p.Index] = kgo.NewOffset().At(start.Offset)
	}
	f := &Fetcher{budget: budget, from: from}
	var err error
	f.client, err = kgo.NewClient(slices.Concat(kafka, []kgo.Opt{
		kgo.ConsumePartitions(offsets), kgo.KeepControlRecords(), kgo.FetchMaxBytes(fetchBytes),
		kgo.WithHooks(meter{f}), kgo.WithDecompressor(meter{f}),
	})...)
	return f, err
}

// Buffered reports whether Peek would return a record without polling.
func (f *Fetcher) Buffered() bool { return len(f.records) > 0 }

// Peek returns the next record, and waits for one until ctx ends. After an error
// other than ctx's, the fetcher is of no further use.
func (f *Fetcher) Peek(ctx context.Context) (*kgo.Record, error) {
	for len(f.records) == 0 {
		if f.failure != nil {
			return nil, f.failure
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		f.poll(ctx)
	}
	return f.records[0], nil
}

// Pop drops the record that Peek returned.
func (f *Fetcher) Pop() {
	f.records[0] = nil
	f.records = f.records[1:]
}

func (f *Fetcher) poll(ctx context.Context) {
	f.account(func() { f.polled = 0 })
	if f.budget.spent() && f.client.BufferedFetchRecords() == 0 {
		// Polling would start another fetch.
		select {
		case <-ctx.Done():
		case <-time.After(budgetPause):
		}
		return
	}
	fetches := f.client.PollFetches(ctx)
	f.account(func() { f.polled, f.unpolled = f.unpolled, 0 })
	f.records = fetches.Records()
	fetches.EachError(func(topic string, partition int32, err error) {
		// After a truncation of the log, the client goes on from where it now ends.
		_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
		if !truncated && !errors.Is(err, errEnough) && !errors.Is(err, ctx.Err()) {
			f.failure = fmt.Errorf("reading %v: %w", Partition{topic, partition}, err)
		}
	})
	if len(f.records) == 0 && errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	// An empty poll is verified too, as the new topic may not have reached the old offsets.
	err := f.verifyTopics(ctx)
	_, replaced := errors.AsType[*ReplacedError](err)
	if replaced || err != nil && len(f.records) > 0 {
		f.records, f.failure = nil, err
	}
}

// verifyTopics must follow each poll, because a fetch may name its topics without their IDs.
func (f *Fetcher) verifyTopics(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), verifyTimeout)
	defer cancel()
	current, err := describeTopics(ctx, f.client, topicsOf(slices.Collect(maps.Keys(f.from)))...)
	for p, start := range f.from {
		if id := current[p.Topic].id; id.Replaces(start.TopicID) {
			return &ReplacedError{p.Topic, id}
		}
	}
	return err
}

// Close drops the buffered records and the connections.
func (f *Fetcher) Close() {
	f.account(func() { f.closed = true })
	f.client.Close()
}

// account makes a change to the fetcher's part of the budget.
func (f *Fetcher) account(change func()) {
	f.budget.mu.Lock()
	defer f.budget.mu.Unlock()
	before := f.polled + f.unpolled
	change()
	if f.closed {
		f.polled, f.unpolled = 0, 0
	}
	f.budget.held += f.polled + f.unpolled - before
}

// meter counts what a fetcher's client takes in.
type meter struct{ *Fetcher }

var _ kgo.HookFetchBatchRead = meter{}

// decompressor is franz-go's own with a bound, which only a client can make.
var decompressor = sync.OnceValue(func() kgo.Decompressor {
	client, _ := kgo.NewClient(kgo.MaxDecompressBatchBytes(maxBatchBytes)) // The option is valid.
	defer client.Close()
	return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
})

func (m meter) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	m.account(func() { m.unpolled += int64(batch.CompressedBytes + batch.NumRecords*recordOverhead) })
}

func (m meter) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	m.budget.expanding.Lock()
	defer m.budget.expanding.Unlock()
	var enough bool
	m.account(func() { enough = m.unpolled >= expandedBytes || m.budget.held >= m.budget.limit })
	if enough {
		return nil, errEnough
	}
	expanded, err := decompressor().Decompress(compressed, codec)
	size := int64(len(expanded))
	if size > expandedBytes {
		// The batch may be one record, whose answer takes as much again whatever the limit on a read.
		size *= 2
	}
	m.account(func() { m.unpolled += size })
	return expanded, err
}
