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

// ToTopic is ToRegistry for a schemas topic, which it creates if need be and reads back.
func (s *State) ToTopic(ctx context.Context, kafka []kgo.Opt, topic string, progress Progress) error {
	batchBytes := partBytes
	for record := range s.registry.Export() {
		batchBytes = max(batchBytes, sizeOf(record))
	}
	batchBytes += batchOverhead
	client, err := kgo.NewClient(slices.Concat(kafka, []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(int32(batchBytes)),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
	})...)
	if err != nil {
		return err
	}
	defer client.Close()
	target, err := prepareTopic(ctx, client, kafka, topic, batchBytes)
	if err != nil {
		return err
	}
	records, err := s.remaining(target, "topic "+topic)
	if err != nil {
		return err
	}
	err = inParts(records, progress, func(part []registry.Record) error {
		batch := make([]*kgo.Record, len(part))
		for i, record := range part {
			batch[i] = &kgo.Record{Topic: topic, Key: record.Key, Value: record.Value}
		}
		return client.ProduceSync(ctx, batch...).FirstErr()
	})
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return fmt.Errorf("topic %s cannot be written; if it is the one of 'kanon serve', restore with --registry: %w", topic, err)
	} else if err != nil {
		return fmt.Errorf("writing to topic %s: %w", topic, err)
	}
	written, err := FromTopic(ctx, kafka, topic, false)
	if err != nil {
		return fmt.Errorf("reading the restored topic: %w", err)
	}
	if got, want := written.Stats(), s.Stats(); got.Versions != want.Versions {
		return fmt.Errorf("topic %s holds %d versions after a restore of %d; something else is writing to it", topic, got.Versions, want.Versions)
	}
	return nil
}

// prepareTopic returns what the topic holds.
func prepareTopic(ctx context.Context, client *kgo.Client, kafka []kgo.Opt, topic string, batchBytes int) (*State, error) {
	existing, err := describeTopic(ctx, client, topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return newState(false), createTopic(ctx, client, topic, existing.brokers, batchBytes)
	} else if err != nil {
		return nil, err
	}
	for _, finding := range existing.findings() {
		if finding.Severity == Error {
			return nil, fmt.Errorf("topic %s cannot hold a registry: %s", topic, finding.Message)
		}
	}
	if limit, err := strconv.Atoi(existing.settings["max.message.bytes"]); err == nil && limit < batchBytes {
		return nil, fmt.Errorf("topic %s has max.message.bytes=%d, and the restore needs %d", topic, limit, batchBytes)
	}
	return FromTopic(ctx, kafka, topic, true)
}

func createTopic(ctx context.Context, client *kgo.Client, topic string, brokers, batchBytes int) error {
	replicas := min(safeReplicas, brokers)
	settings := map[string]*string{
		"cleanup.policy":                 new("compact"),
		"unclean.leader.election.enable": new("false"),
		"min.insync.replicas":            new(strconv.Itoa(max(replicas-1, 1))),
		"max.message.bytes":              new(strconv.Itoa(max(batchBytes, 1<<20+batchOverhead))),
	}
	if _, err := kadm.NewClient(client).CreateTopic(ctx, 1, int16(replicas), settings, topic); err != nil {
		return fmt.Errorf("creating topic %s: %w", topic, err)
	}
	return nil
}
