package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry"
)

const (
	// batchOverhead is more than a record batch takes beyond its records.
	batchOverhead   = 1 << 10
	deliveryTimeout = time.Minute
)

// ToTopics is ToRegistry for a registry's topics, which it creates if need be and reads back.
func (s *State) ToTopics(ctx context.Context, cluster Cluster, progress Progress) error {
	w, err := s.newTopicWriter(cluster, progress)
	if err != nil {
		return err
	}
	defer w.client.Close()
	created, err := w.prepare(ctx, cluster.Topic)
	if err != nil {
		return err
	}
	cluster.IgnoreSeq = true
	target := newState(false)
	// A new topic is not read, as not every broker may know of it yet.
	if created {
		err = target.readSideTopics(ctx, cluster)
	} else {
		target, err = FromTopics(ctx, cluster)
	}
	if err != nil {
		return err
	}
	records, err := s.remaining(target, "topic "+cluster.Topic)
	if err != nil {
		return err
	}
	sideWrites, err := s.sideWrites(target)
	if err != nil {
		return err
	}
	for _, write := range sideWrites {
		topic := cluster.topicOf(write.kind)
		if _, err := w.prepare(ctx, topic); err != nil {
			return err
		}
		if err := w.write(ctx, topic, logRecords(write.Writes)); err != nil {
			return err
		}
	}
	if err := w.write(ctx, cluster.Topic, records); err != nil {
		return err
	}
	return s.readBack(ctx, cluster)
}

func (s *State) readBack(ctx context.Context, cluster Cluster) error {
	written, err := FromTopics(ctx, cluster)
	if err != nil {
		return fmt.Errorf("reading the restored topic: %w", err)
	}
	if got, want := written.Stats(), s.Stats(); got.Versions != want.Versions {
		return fmt.Errorf("topic %s holds %d versions after a restore of %d; something else is writing to it", cluster.Topic, got.Versions, want.Versions)
	}
	lacking, err := s.sideWrites(written)
	if err == nil && len(lacking) > 0 {
		err = fmt.Errorf("topic %s lacks some of the %s after the restore", cluster.topicOf(lacking[0].kind), lacking[0].kind.Name)
	}
	return err
}

// topicWriter writes batches of up to batchBytes, which holds the largest record.
type topicWriter struct {
	client     *kgo.Client
	batchBytes int
	progress   Progress
}

func (s *State) newTopicWriter(cluster Cluster, progress Progress) (w topicWriter, err error) {
	w = topicWriter{batchBytes: partBytes, progress: progress}
	for record := range s.registry.Export() {
		w.batchBytes = max(w.batchBytes, sizeOf(record))
	}
	w.batchBytes += batchOverhead
	w.client, err = kgo.NewClient(slices.Concat(cluster.Kafka, []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(int32(w.batchBytes)),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
	})...)
	return w, err
}

func (w topicWriter) write(ctx context.Context, topic string, records []registry.Record) error {
	err := inParts(records, w.progress, func(part []registry.Record) error {
		batch := make([]*kgo.Record, len(part))
		for i, record := range part {
			batch[i] = &kgo.Record{Topic: topic, Key: record.Key, Value: record.Value}
			if record.Timestamp != 0 {
				batch[i].Timestamp = time.UnixMilli(record.Timestamp)
			}
		}
		return w.client.ProduceSync(ctx, batch...).FirstErr()
	})
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return fmt.Errorf("topic %s cannot be written; if it is the one of 'kanon serve', restore with --registry: %w", topic, err)
	} else if err != nil {
		return fmt.Errorf("writing to topic %s: %w", topic, err)
	}
	return nil
}

// prepare creates a topic, or checks that the existing one is safe.
func (w topicWriter) prepare(ctx context.Context, topic string) (created bool, err error) {
	existing, err := describeTopic(ctx, w.client, topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return true, w.create(ctx, topic, existing.brokers)
	} else if err != nil {
		return false, err
	}
	for _, finding := range existing.findings() {
		if finding.Severity == Error {
			return false, fmt.Errorf("topic %s cannot hold a registry: %s", topic, finding.Message)
		}
	}
	if limit, err := strconv.Atoi(existing.settings["max.message.bytes"]); err == nil && limit < w.batchBytes {
		return false, fmt.Errorf("topic %s has max.message.bytes=%d, and the restore needs %d", topic, limit, w.batchBytes)
	}
	return false, nil
}

func (w topicWriter) create(ctx context.Context, topic string, brokers int) error {
	replicas := min(safeReplicas, brokers)
	settings := map[string]*string{
		"cleanup.policy":                 new("compact"),
		"unclean.leader.election.enable": new("false"),
		"min.insync.replicas":            new(strconv.Itoa(max(replicas-1, 1))),
		"max.message.bytes":              new(strconv.Itoa(max(w.batchBytes, 1<<20+batchOverhead))),
	}
	if _, err := kadm.NewClient(w.client).CreateTopic(ctx, 1, int16(replicas), settings, topic); err != nil {
		return fmt.Errorf("creating topic %s: %w", topic, err)
	}
	return nil
}
