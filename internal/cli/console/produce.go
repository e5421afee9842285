package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/client/recordjson"
)

// largeRecord is half of what a broker takes by default.
const largeRecord = 512 << 10

// Producer sends one record for each line of Input, or sample records.
type Producer struct {
	Config
	Input io.Reader
	// Samples, if positive, is how many records to make up from Seed.
	Samples int
	Seed    uint64
	// Sync waits for each record to be acknowledged before the next is sent.
	Sync bool
}

// production is one run of a Producer.
type production struct {
	Producer
	format lineFormat
	// key is nil unless records have keys.
	key, value  *encoder
	client      *kgo.Client
	deadLetters deadLetters
	// topicPatience is how long to wait for a new topic to appear.
	topicPatience time.Duration

	// unsent counts bytes since batchFull was last signalled.
	unsent, batchSize int
	batchFull         chan struct{}
	// failure receives the first error of a delivery.
	failure chan error
}

// Run ends with the input, with the first line that cannot be sent, or with ctx.
// In each case it first delivers the lines before.
func (p Producer) Run(ctx context.Context) error {
	run := &production{Producer: p, batchFull: make(chan struct{}, 1), failure: make(chan error, 1)}
	options, err := run.configure(ctx)
	if err != nil {
		return err
	}
	if run.client, err = p.connect(ctx, options); err != nil {
		return err
	}
	defer run.client.Close()
	if err := run.deadLetters.open(options); err != nil {
		return err
	}
	defer run.deadLetters.client.Close()
	if err := run.prepare(ctx); err != nil {
		return err
	}
	// Reading cannot be interrupted, so it has a goroutine of its own.
	feeding, stop := context.WithCancel(ctx)
	defer stop()
	fed := make(chan error, 1)
	go func() { fed <- run.feed(feeding) }()
	err = run.await(ctx, fed)
	stop()
	_ = run.client.Flush(context.WithoutCancel(ctx)) // It fails only when its context ends.
	select {
	case failure := <-run.failure:
		return failure
	default:
		return err
	}
}

func (r *production) configure(ctx context.Context) ([]kgo.Opt, error) {
	p, kafka := properties.New(r.Properties), properties.New(r.Kafka)
	r.format = readLineFormat(p)
	registry, err := newConnections(p, r.Kafka, &r.deadLetters)
	if err != nil {
		return nil, err
	}
	if r.format.hasKey {
		if r.key, err = newEncoder(ctx, registry, r.Config, p, keySide); err != nil {
			return nil, err
		}
	}
	if r.value, err = newEncoder(ctx, registry, r.Config, p, valueSide); err != nil {
		return nil, err
	}
	options := r.producerOptions(kafka)
	connection, err := r.connectionOptions(p, kafka)
	return append(connection, options...), err
}

func (r *production) producerOptions(kafka *properties.Set) []kgo.Opt {
	r.batchSize = kafka.Count(16384, "batch.size")
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	linger := kafka.Millis(1000, "linger.ms")
	if r.Sync {
		linger = 0
	}
	options := []kgo.Opt{
		kgo.AllowAutoTopicCreation(),
		kgo.ProducerLinger(linger),
		kgo.ProducerBatchCompression(codecs[kafka.OneOf("none", []string{"none", "gzip", "snappy", "lz4", "zstd"}, "compression.type")]),
		kgo.ProducerBatchMaxBytes(int32(kafka.Count(1<<20, "max.request.size"))),
		kgo.MaxBufferedBytes(max(kafka.Count(32<<20, "buffer.memory"), kafka.Count(0, "max.request.size"))),
		kgo.RecordRetries(kafka.Count(3, "retries")),
		kgo.RecordDeliveryTimeout(kafka.Millis(120000, "delivery.timeout.ms")),
	}
	if _, _, given := kafka.Lookup("retry.backoff.ms"); given {
		backoff := kafka.Millis(0, "retry.backoff.ms")
		options = append(options, kgo.RetryBackoffFn(func(int) time.Duration { return backoff }))
	}
	r.topicPatience = kafka.Millis(int(brokerPatience.Milliseconds()), "max.block.ms")
	idempotent := kafka.Enabled(true, "enable.idempotence")
	switch acks := kafka.OneOf("all", []string{"all", "-1", "0", "1"}, "acks"); {
	case acks == "0":
		return append(options, kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite())
	case acks == "1":
		return append(options, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	case !idempotent:
		return append(options, kgo.DisableIdempotentWrite())
	default:
		// Otherwise a record that was on its way when the broker died is retried for ever.
		return append(options, kgo.AllowIdempotentProduceCancellation())
	}
}

func (r *production) prepare(ctx context.Context) error {
	for _, e := range []*encoder{r.key, r.value} {
		if e != nil {
			if err := e.prepare(ctx, r.Topic); err != nil {
				return err
			}
		}
	}
	return ensureTopic(ctx, r.client, r.Topic, r.topicPatience)
}

// await cuts the lingering of full batches short until the run is over.
func (r *production) await(ctx context.Context, fed <-chan error) error {
	for {
		select {
		case <-r.batchFull:
			_ = r.client.Flush(ctx) // An ended context is seen in the next round.
		case err := <-r.failure:
			// Put back, it keeps out the later failures of the final flush.
			offer(r.failure, err)
			return err
		case err := <-fed:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *production) feed(ctx context.Context) error {
	if r.Samples > 0 {
		return r.feedSamples(ctx)
	}
	input := readBatches(ctx, r.Input, func(b *batch) { r.convertAhead(ctx, b) })
	for b := range input.batches {
		<-b.ready
		if err := r.feedBatch(ctx, b); err != nil {
			return err
		}
		input.release(b)
	}
	return input.err
}

// convertAhead converts a batch's lines before their turn has come. It stops at the
// first that does not fit or that rules apply to. A rule may act, as by sending a dead
// letter, so it must run only once all earlier lines are known to fit.
func (r *production) convertAhead(ctx context.Context, b *batch) {
	ahead := conversion{ahead: true}
	for b.converted < len(b.records) && r.convert(ctx, &ahead, &b.records[b.converted], b.line(b.converted)) == nil {
		b.converted++
	}
}

// feedBatch sends a batch's lines in order, and converts those that were left.
func (r *production) feedBatch(ctx context.Context, b *batch) error {
	var inTurn conversion
	undelivered := func(record *kgo.Record, err error) {
		if err != nil {
			offer(r.failure, fmt.Errorf("line %d: not delivered: %w", b.number(record), err))
		}
	}
	for i := 0; i < len(b.records) && ctx.Err() == nil; i++ {
		var err error
		record := &b.records[i]
		if i >= b.converted {
			err = r.convert(ctx, &inTurn, record, b.line(i))
		}
		if err == nil && record.Topic != "" {
			err = r.send(record, undelivered)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", b.first+i, err)
		}
	}
	return nil
}

// convert makes the record for a line. It leaves the record empty if the line is blank.
func (r *production) convert(ctx context.Context, c *conversion, record *kgo.Record, text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 && r.format.nullable(text) != nil {
		return nil
	}
	if !utf8.Valid(text) {
		return errors.New("the text is not UTF-8")
	}
	parsed, err := r.format.parse(text)
	if err != nil {
		return err
	}
	return r.fill(ctx, c, record, parsed)
}

func (r *production) fill(ctx context.Context, c *conversion, record *kgo.Record, parsed line) error {
	*record = kgo.Record{Topic: r.Topic, Headers: parsed.headers}
	if r.key != nil {
		if err := r.key.set(ctx, c, record, parsed.key); err != nil {
			return err
		}
	}
	return r.value.set(ctx, c, record, parsed.value)
}

func (r *production) feedSamples(ctx context.Context) error {
	// A plain type takes the sample's number as its text, and a schema the random source.
	samples := conversion{input: recordjson.Input{Random: rand.New(rand.NewPCG(r.Seed, 0))}}
	for number := 1; number <= r.Samples && ctx.Err() == nil; number++ {
		record, text := new(kgo.Record), []byte(strconv.Itoa(number))
		err := r.fill(ctx, &samples, record, line{key: text, value: text})
		if err == nil {
			err = r.send(record, func(_ *kgo.Record, err error) {
				if err != nil {
					offer(r.failure, fmt.Errorf("sample %d: not delivered: %w", number, err))
				}
			})
		}
		if err != nil {
			return fmt.Errorf("sample %d: %w", number, err)
		}
	}
	return nil
}

// send queues one record, whose delivery the end of the run does not cancel. It either
// waits for the outcome and returns it, or has the promise called with it later.
func (r *production) send(record *kgo.Record, promise func(*kgo.Record, error)) error {
	size := len(record.Key) + len(record.Value)
	// A large record is the likeliest to be refused, which must stop the lines after it.
	if r.Sync || size > largeRecord {
		if err := r.client.ProduceSync(context.Background(), record).FirstErr(); err != nil {
			return fmt.Errorf("not delivered: %w", err)
		}
		return nil
	}
	r.client.Produce(context.Background(), record, promise)
	r.unsent += cmp.Or(size, 1)
	if r.unsent >= r.batchSize {
		r.unsent = 0
		offer(r.batchFull, struct{}{})
	}
	return nil
}

// offer sends a value unless the channel is full.
func offer[T any](channel chan<- T, value T) {
	select {
	case channel <- value:
	default:
	}
}
