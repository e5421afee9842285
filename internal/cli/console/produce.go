package console

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/client/recordjson"
)

const (
	// maxLine is the most bytes in one line of input.
	maxLine = 64 << 20
	// largeRecord is half of what a broker takes by default.
	largeRecord = 512 << 10
)

// Producer sends one record for each line of Input, or sample records.
type Producer struct {
	Config
	Input io.Reader
	// Samples, if positive, is how many records to make up from Seed.
	Samples int
	Seed    uint64
	// Sync waits for each record to be acknowledged before the next is read.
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
	lines := bufio.NewScanner(textfile.NewReader(r.Input))
	lines.Buffer(nil, maxLine)
	number := 1
	for ; lines.Scan() && ctx.Err() == nil; number++ {
		if err := r.feedLine(ctx, number, lines.Text()); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the limit of %d MiB", number, maxLine>>20)
	}
	return lines.Err()
}

func (r *production) feedLine(ctx context.Context, number int, text string) error {
	if strings.TrimSpace(text) == "" && r.format.nullable(text) != nil {
		return nil
	}
	if !utf8.ValidString(text) {
		return errors.New("the text is not UTF-8")
	}
	parsed, err := r.format.parse(text)
	if err != nil {
		return err
	}
	return r.send(ctx, "line", number, parsed.headers, textInput(parsed.key), textInput(parsed.value))
}

func textInput(text *string) *recordjson.Input {
	if text == nil {
		return nil
	}
	return &recordjson.Input{Text: []byte(*text)}
}

func (r *production) feedSamples(ctx context.Context) error {
	random := rand.New(rand.NewPCG(r.Seed, 0))
	for number := 1; number <= r.Samples && ctx.Err() == nil; number++ {
		// A plain type takes the text, and a schema the random source.
		sample := &recordjson.Input{Text: []byte(strconv.Itoa(number)), Random: random}
		if err := r.send(ctx, "sample", number, nil, sample, sample); err != nil {
			return fmt.Errorf("sample %d: %w", number, err)
		}
	}
	return nil
}

// send queues one record. The noun and number name it if its delivery fails.
func (r *production) send(ctx context.Context, noun string, number int, headers []kgo.RecordHeader, key, value *recordjson.Input) error {
	record := &kgo.Record{Topic: r.Topic, Headers: headers}
	if r.key != nil {
		if err := r.key.set(ctx, record, key); err != nil {
			return err
		}
	}
	if err := r.value.set(ctx, record, value); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	size := len(record.Key) + len(record.Value)
	// A large record is the likeliest to be refused, which must stop the lines after it.
	if r.Sync || size > largeRecord {
		if err := r.client.ProduceSync(ctx, record).FirstErr(); err != nil {
			return fmt.Errorf("not delivered: %w", err)
		}
		return nil
	}
	r.client.Produce(ctx, record, func(_ *kgo.Record, err error) {
		if err != nil {
			offer(r.failure, fmt.Errorf("%s %d: not delivered: %w", noun, number, err))
		}
	})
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
