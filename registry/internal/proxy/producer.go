package proxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

const (
	// anyPartition in a record leaves the choice to the partitioner.
	anyPartition = -1
	// deliveryTimeout is how long Kafka has to take a record.
	deliveryTimeout = 30 * time.Second
	// recordOverhead is about the memory that a record takes besides its bytes.
	recordOverhead = 256
	// A topic's number of partitions is believed for topicTTL, for up to knownTopics topics.
	topicTTL    = 5 * time.Second
	knownTopics = 10_000
	// metadataMinAge is how soon a client may ask again about a topic.
	metadataMinAge = 100 * time.Millisecond
)

// producer writes the records of all callers, idempotently and with acks=all.
type producer struct {
	// shared batches the records of concurrent requests together.
	shared *kgo.Client
	// alone sends one record at a time, to whoever holds aloneTurn. See resend.
	alone     *kgo.Client
	aloneTurn chan struct{}

	limit  int64
	memory *semaphore.Weighted
	topics *lru.Cache[string, knownTopic]
}

type knownTopic struct {
	id         [16]byte
	partitions int
	at         time.Time
}

func newProducer(kafka []kgo.Opt, limit int64) (*producer, error) {
	options := slices.Concat(kafka, []kgo.Opt{
		kgo.RecordPartitioner(partitioner{}), kgo.MetadataMinAge(metadataMinAge),
		// The semaphore is the bound, so the client never has to make a caller wait.
		kgo.MaxBufferedRecords(int(limit/recordOverhead) + 1),
	})
	p := &producer{aloneTurn: make(chan struct{}, 1), limit: limit, memory: semaphore.NewWeighted(limit)}
	p.topics, _ = lru.New[string, knownTopic](knownTopics) // The size is valid.
	var err error
	if p.shared, err = kgo.NewClient(options...); err != nil {
		return nil, err
	}
	p.alone, _ = kgo.NewClient(options...) // The options have just been accepted.
	return p, nil
}

func (p *producer) close() {
	p.shared.Close()
	p.alone.Close()
}

// partitioner keeps a record's own partition. Otherwise it hashes the key as Java
// does, and without a key stays with one partition for a batch.
type partitioner struct{}

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

type topicPartitioner struct{ kgo.TopicPartitioner }

func (t topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != anyPartition || t.TopicPartitioner.RequiresConsistency(r)
}

func (t topicPartitioner) Partition(r *kgo.Record, count int) int {
	if r.Partition != anyPartition {
		return int(r.Partition)
	}
	return t.TopicPartitioner.Partition(r, count)
}

func (t topicPartitioner) OnNewBatch() {
	t.TopicPartitioner.(kgo.TopicPartitionerOnNewBatch).OnNewBatch()
}

// forget makes the next write ask about a topic again.
func (p *producer) forget(topic string) {
	if known, ok := p.topics.Peek(topic); ok {
		known.at = time.Time{}
		p.topics.Add(topic, known)
	}
}

// requireDestination refuses a topic or a partition that does not exist, so that
// no record waits for one. noSuchPartition is the error code of the second case.
// As with any producer, the broker may create a missing topic.
func (c *call) requireDestination(topic string, partition int32, noSuchPartition int) error {
	known, ok := c.producer.topics.Get(topic)
	if ok && time.Since(known.at) < topicTTL && int(partition) < known.partitions {
		return nil
	}
	info, err := c.findOrCreateTopic(topic)
	if err != nil {
		return err
	}
	current := knownTopic{info.TopicID, len(info.Partitions), time.Now()}
	c.producer.catchUp(c.ctx(), topic, ok && known.id != current.id, current.partitions)
	c.producer.topics.Add(topic, current)
	if int(partition) >= current.partitions {
		return noPartition(noSuchPartition, topic, partition, current.partitions)
	}
	return nil
}

func (c *call) findOrCreateTopic(name string) (topicInfo, error) {
	info, err := c.describeTopic(c.ctx(), name, kmsg.MetadataRequest{})
	if !hasCode(err, codeNoTopic) {
		return info, err
	}
	missing := refuse(codeNoTopicToWrite, "There is no topic %q; create it first.", name)
	if !legalTopicName.MatchString(name) || c.requireTopic(registry.Admin, name) != nil {
		return info, missing
	}
	info, err = c.describeTopic(c.ctx(), name, kmsg.MetadataRequest{AllowAutoTopicCreation: true})
	if err == nil {
		c.Changed()
	}
	if err == nil || !hasCode(err, codeNoTopic) && !hasCode(err, codeKafkaRetriable) {
		return info, err
	}
	// Apache Kafka calls a topic unknown both while it creates it and when it will not.
	if hasCode(err, codeNoTopic) && !c.createsTopics() {
		return info, missing
	}
	c.topicChanged(name, func(t topicInfo) bool { return len(t.Partitions) > 0 })
	info, err = c.describeTopic(c.ctx(), name, kmsg.MetadataRequest{})
	if hasCode(err, codeNoTopic) {
		return info, missing
	}
	return info, err
}

// createsTopics reports whether a broker says that it creates topics on demand.
func (c *call) createsTopics() bool {
	cluster, err := c.cluster(c.ctx())
	if err != nil || len(cluster.Brokers) == 0 {
		return false
	}
	resources, _ := c.describeConfigs(kmsg.ConfigResourceTypeBroker, fmt.Sprint(cluster.Brokers[0].NodeID))
	return len(resources) > 0 && slices.ContainsFunc(resources[0].Configs, func(config kmsg.DescribeConfigsResponseResourceConfig) bool {
		return config.Name == "auto.create.topics.enable" && orEmpty(config.Value) == "true"
	})
}

// catchUp brings the clients' own view of a topic up to date, if it has been
// replaced by another of its name or has gained partitions.
func (p *producer) catchUp(ctx context.Context, topic string, replaced bool, partitions int) {
	for _, client := range []*kgo.Client{p.shared, p.alone} {
		if replaced {
			client.PurgeTopicsFromProducing(topic)
		}
		knows := func(partition int) bool {
			leader, _, err := client.PartitionLeader(topic, int32(partition))
			return leader >= 0 || err != nil
		}
		deadline := time.Now().Add(settleTimeout)
		for knows(0) && !knows(partitions-1) && time.Now().Before(deadline) && ctx.Err() == nil {
			client.ForceMetadataRefresh()
			time.Sleep(settlePause)
		}
	}
}

// shipment is records on their way to Kafka.
type shipment struct {
	producer *producer
	records  []*kgo.Record
	// wanted holds the partitions that the records had before the client chose any.
	wanted []int32
	// errs belongs to the client's callbacks until none is pending.
	errs    []error
	pending atomic.Int32
	// timely ends after deliveryTimeout, or once none is pending.
	timely context.Context
	finish context.CancelFunc
}

func recordSize(r *kgo.Record) int64 {
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += recordOverhead + len(header.Key) + len(header.Value)
	}
	return int64(size)
}

func (p *producer) tooLarge() error {
	return refuse(http.StatusRequestEntityTooLarge, "The records take more than the limit of %d bytes (proxy-max-buffered-bytes).", p.limit)
}

// send hands records to the client, in order, once there is memory for them.
func (p *producer) send(ctx context.Context, records ...*kgo.Record) (*shipment, error) {
	var size int64
	for _, r := range records {
		size += recordSize(r)
	}
	if size > p.limit {
		return nil, p.tooLarge()
	}
	if !p.memory.TryAcquire(size) {
		ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
		defer cancel()
		if p.memory.Acquire(ctx, size) != nil {
			return nil, refuse(registry.CodeOverloaded, "The records that wait for Kafka fill the limit of %d bytes (proxy-max-buffered-bytes); nothing was written.", p.limit)
		}
	}

	s := &shipment{producer: p, records: records, wanted: make([]int32, len(records)), errs: make([]error, len(records))}
	s.pending.Store(int32(len(records)))
	// With the request's context, one caller that goes away would fail the whole batch.
	// The client's own time limit is of no use, as it counts from a record's timestamp.
	s.timely, s.finish = context.WithTimeout(context.Background(), deliveryTimeout)
	for i, r := range records {
		s.wanted[i] = r.Partition
		p.shared.Produce(s.timely, r, func(_ *kgo.Record, err error) {
			s.errs[i] = err
			if s.pending.Add(-1) == 0 {
				p.memory.Release(size)
				s.finish()
			}
		})
	}
	return s, nil
}

var errUnconfirmed = refuse(codeKafkaRetriable, "Kafka has not confirmed the record in time; it may still be written.")

// await returns a refusal for each record that is not known to be written. The
// others hold their partition, offset and timestamp.
func (s *shipment) await(ctx context.Context) []error {
	select {
	case <-s.timely.Done():
	case <-ctx.Done():
	}
	if s.pending.Load() > 0 {
		return slices.Repeat([]error{errUnconfirmed}, len(s.records))
	}
	if slices.ContainsFunc(s.errs, blamesBatch) {
		s.resend(ctx)
	}
	for i, err := range s.errs {
		if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID) {
			s.producer.forget(s.records[i].Topic)
		}
		s.errs[i] = writeError(err)
	}
	return s.errs
}

// blamesBatch reports whether the broker refused a whole batch, perhaps for one record in it.
func blamesBatch(err error) bool {
	return err != nil && slices.ContainsFunc([]error{kerr.InvalidRecord, kerr.CorruptMessage, kerr.InvalidTimestamp, kerr.MessageTooLarge}, func(cause error) bool {
		return errors.Is(err, cause)
	})
}

// resend tries each record of a refused batch on its own. A batch may hold the
// records of many callers, and one caller's bad record must not fail the others'.
// The broker has written none of them, so this makes no duplicate.
func (s *shipment) resend(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	for i, r := range s.records {
		if blamesBatch(s.errs[i]) && ctx.Err() == nil {
			r.Partition, r.Context = s.wanted[i], ctx
			s.errs[i] = s.producer.sendAlone(ctx, r)
		}
	}
}

func (p *producer) sendAlone(ctx context.Context, r *kgo.Record) error {
	select {
	case p.aloneTurn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	outcome := make(chan error, 1)
	p.alone.Produce(ctx, r, func(_ *kgo.Record, err error) {
		<-p.aloneTurn
		outcome <- err
	})
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return errUnconfirmed
	}
}

// writeError gives the failure of one record a code that a report can carry.
func writeError(err error) error {
	err = kafkaError(err)
	if hasCode(err, codeNoPartition) {
		return refuse(codeKafkaRetriable, "%s", httpd.RefusalOf(err).Message)
	}
	return err
}
