package server

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/ceilings"
	"github.com/kanon/kanon/registry/internal/store"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// SalvageReport says what Salvage found and did.
type SalvageReport struct {
	broker.SalvageReport
	// HighestIDs holds, by context, the ID that new schemas now follow. It is nil
	// if the schemas topic cannot have lost records.
	HighestIDs map[string]int
	// Estimated says that the directory had no record of how high IDs had gone.
	// HighestIDs then allows for every lost registration, but not for a lost import of
	// a higher ID, and lacks a context of which no record is left.
	Estimated bool
}

// Salvage repairs the bundled broker's data directory as [broker.Salvage] does. If
// the schemas topic may have lost records, it also makes every context skip the IDs
// that those can have held. With dryRun it only reports the damage.
func Salvage(ctx context.Context, config Config, dryRun bool) (*SalvageReport, error) {
	config = config.withDefaults()
	report := new(SalvageReport)
	skipIDs := func(b *broker.Broker, found *broker.SalvageReport) error {
		hitsSchemas := func(d broker.Damage) bool { return d.Topic == config.Topic }
		if !found.JournalReset && !slices.ContainsFunc(found.Damage, hitsSchemas) {
			return nil
		}
		return skipLostIDs(ctx, config, inProcess(b), report)
	}
	found, err := broker.Salvage(
		broker.Config{Dir: config.Broker.Dir, Settings: config.Broker.Settings, ProtectedTopics: config.ownTopics(), Logger: config.Logger},
		broker.SalvageOptions{DryRun: dryRun, Finish: skipIDs})
	if err != nil {
		return nil, err
	}
	report.SalvageReport = *found
	return report, nil
}

// inProcess returns the options of a Kafka client that reaches b without a socket.
func inProcess(b *broker.Broker) []kgo.Opt {
	return []kgo.Opt{kgo.SeedBrokers(DefaultBrokerListen), kgo.Dialer(b.Dial)}
}

// registryLog returns the log that the registry writes to. On the bundled broker it
// also keeps the ceilings that a salvage needs.
func (s *Server) registryLog() registry.Log {
	if s.broker == nil {
		return s.store
	}
	return ceilings.Keep(s.store, s.config.Broker.Dir, s.registry.For(nil).HighestIDs, s.config.Logger)
}

// skipLostIDs raises each context's highest ID past its ceiling. The ceilings may be
// missing or old themselves, so it also allows one new ID for each offset of the topic.
func skipLostIDs(ctx context.Context, config Config, kafka []kgo.Opt, report *SalvageReport) error {
	known := ceilings.Read(config.Broker.Dir)
	offsets, err := endOffset(ctx, kafka, config.Topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		if known == nil {
			return nil // No registry has used this directory.
		}
	} else if err != nil {
		return err
	}
	replayed := registry.New(config.Registry)
	log, err := store.Open(ctx, store.Config{Client: kafka, Topic: config.Topic, TopicSettings: config.TopicSettings, Logger: config.Logger}, replayed)
	if err != nil {
		return err
	}
	defer log.Close()
	replayed.Start(log)
	defer replayed.Stop()

	admin := replayed.For(nil)
	surviving := admin.HighestIDs()
	highest := map[string]int{subjectname.DefaultContext: 0}
	maps.Copy(highest, surviving)
	maps.Copy(highest, known)
	for context := range highest {
		estimate := int64(surviving[context]) + offsets + ceilings.Headroom
		highest[context] = int(min(max(estimate, int64(known[context])), math.MaxInt32))
	}
	report.HighestIDs, report.Estimated = highest, known == nil
	return admin.RaiseHighestIDs(ctx, highest)
}

// endOffset returns how many records have ever been written to a topic of one partition.
func endOffset(ctx context.Context, kafka []kgo.Opt, topic string) (int64, error) {
	client, err := kgo.NewClient(kafka...)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err != nil {
		return 0, err
	}
	end, _ := ends.Lookup(topic, 0)
	return max(0, end.Offset), ends.Error()
}
