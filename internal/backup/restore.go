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

	"github.com/kanon/kanon/internal/kanonapi"
	"github.com/kanon/kanon/internal/remote"
	"github.com/kanon/kanon/registry"
)

const (
	// partBytes keeps a part of a restore within the 1 MB that Kafka takes by default.
	partBytes = 512 << 10
	// batchOverhead is more than a record batch takes beyond its records.
	batchOverhead   = 1 << 10
	deliveryTimeout = time.Minute
)

// Progress is told how many records have been written.
type Progress func(stage string, done, total int64)

func sizeOf(record registry.Record) int {
	return len(record.Key) + len(record.Value) + registry.RecordOverhead
}

// inParts hands the records to write in order, a part at a time.
func inParts(records []registry.Record, progress Progress, write func([]registry.Record) error) error {
	for done := 0; done < len(records); {
		end, size := done+1, sizeOf(records[done])
		for ; end < len(records) && size+sizeOf(records[end]) <= partBytes; end++ {
			size += sizeOf(records[end])
		}
		if err := write(records[done:end]); err != nil && done == 0 {
			return err
		} else if err != nil {
			return fmt.Errorf("the restore broke off after %d of %d records, so start again with an empty target: %w", done, len(records), err)
		}
		done = end
		progress("Restoring", int64(done), int64(len(records)))
	}
	return nil
}

// ToRegistry restores the state to an empty Kanon server.
func (s *State) ToRegistry(ctx context.Context, client *remote.Client, progress Progress) error {
	var revision *int64
	return inParts(s.export(), progress, func(part []registry.Record) error {
		request := kanonapi.RestoreRequest{Revision: revision}
		for _, record := range part {
			request.Records = append(request.Records, portable(record))
		}
		next, err := client.Restore(ctx, request)
		revision = &next
		return onlyKanon(client, err)
	})
}

// ToTopic restores the state to a schemas topic that is missing or that has never
// held a schema, and reads it back.
func (s *State) ToTopic(ctx context.Context, kafka []kgo.Opt, topic string, progress Progress) error {
	records := s.export()
	batchBytes := partBytes
	for _, record := range records {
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
	if err := prepareTopic(ctx, client, kafka, topic, batchBytes); err != nil {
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

func prepareTopic(ctx context.Context, client *kgo.Client, kafka []kgo.Opt, topic string, batchBytes int) error {
	existing, err := describeTopic(ctx, client, topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return createTopic(ctx, client, topic, existing.brokers, batchBytes)
	} else if err != nil {
		return err
	}
	for _, finding := range existing.findings() {
		if finding.Severity == Error {
			return fmt.Errorf("topic %s cannot hold a registry: %s", topic, finding.Message)
		}
	}
	if limit, err := strconv.Atoi(existing.settings["max.message.bytes"]); err == nil && limit < batchBytes {
		return fmt.Errorf("topic %s has max.message.bytes=%d, and the restore needs %d", topic, limit, batchBytes)
	}
	held, err := FromTopic(ctx, kafka, topic, true)
	if err != nil {
		return err
	}
	if held.Stats().SkippedRecords > 0 || held.hasGivenIDs() {
		return fmt.Errorf("topic %s is not empty, and a backup could give its IDs another meaning; restore to a new topic", topic)
	}
	return nil
}

func (s *State) hasGivenIDs() bool { return len(s.registry.For(nil).HighestIDs()) > 0 }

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
