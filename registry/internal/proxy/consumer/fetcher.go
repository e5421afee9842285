package consumer

import (
	"context"
	"errors"
	"fmt"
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

// Fetcher reads given partitions from given offsets, outside any group. One
// goroutine at a time may use it.
type Fetcher struct {
	client *kgo.Client
	budget *Budget
	// records have been polled and not yet popped. failure follows them.
	records []*kgo.Record
	failure error

	// These are the fetcher's part of the budget, under its lock: the bytes that
	// wait in the client, and those of the last poll.
	unpolled, polled int64
	closed           bool
}

// NewFetcher starts fetching. Transaction markers are among its records, so that
// a reader's position can pass them.
func NewFetcher(kafka []kgo.Opt, budget *Budget, from map[Partition]int64) (*Fetcher, error) {
	if budget.spent() {
		return nil, ErrBudget
	}
	offsets := map[string]map[int32]kgo.Offset{}
	for p, offset := range from {
		if offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.Offset{}
		}
		offsets[p.Topic][p.Index] = kgo.NewOffset().At(offset)
	}
	f := &Fetcher{budget: budget}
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
	m.account(func() { m.unpolled += int64(len(expanded)) })
	return expanded, err
}
