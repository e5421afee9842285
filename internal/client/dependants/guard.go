package dependants

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/topicscan"
)

// Guard decides whether versions may be removed for good.
type Guard struct {
	Registry *remote.Client
	Kafka    *kgo.Client
	// Topics are read in full, as are the topics in the subjects' names. All other
	// topics share the budget.
	Topics []string
	Budget Budget
	// ClusterNamed says that the user chose Kafka. A cluster reached by default
	// counts only if it is the registry's own.
	ClusterNamed bool
	Progress     func(stage string, done, total int64)
}

// Unused fails if a record or a remaining schema needs one of the versions, or if
// a topic that must be read in full cannot be. Otherwise it returns the report,
// which may still have gaps and declared readers.
func (g Guard) Unused(ctx context.Context, versions []remote.Version) (*Report, error) {
	versions = slices.Clone(versions)
	for i, v := range versions {
		versions[i].Subject = subjectname.Clean(v.Subject) // As the registry's lists have it.
	}
	whole, err := g.wholeTopics(ctx, versions)
	if err != nil {
		return nil, fmt.Errorf("the topics cannot be checked: %w", err)
	}
	search := Search{
		Registry: g.Registry, Kafka: g.Kafka, Ignored: []string{"_schemas", keyset.DefaultTopic, "_kanon_*"},
		Whole: whole, Budget: g.Budget, UntilFirst: true, Progress: g.Progress,
	}
	report, err := search.Find(ctx, versions)
	if err != nil {
		return nil, fmt.Errorf("the topics cannot be checked: %w", err)
	}
	for _, v := range report.Versions {
		if len(v.Topics) > 0 {
			topic := v.Topics[0]
			return nil, fmt.Errorf("%v has the ID %d, which is still in topic %q (partition %d, offset %d)", v.Key, v.ID, topic.Name, topic.Partition, topic.Offset)
		}
		for _, referrer := range v.Referrers {
			if !slices.ContainsFunc(versions, func(removed remote.Version) bool { return removed.Key() == referrer }) {
				return nil, fmt.Errorf("%v refers to %v", referrer, v.Key)
			}
		}
	}
	return report, nil
}

// wholeTopics returns the topics that must be read in full, once it is sure that
// the cluster is the right one.
func (g Guard) wholeTopics(ctx context.Context, versions []remote.Version) ([]string, error) {
	// Every cluster answers this, whatever the caller's rights.
	metadata, err := kadm.NewClient(g.Kafka).BrokerMetadata(ctx)
	if err != nil {
		return nil, err
	}
	own, err := g.Registry.ClusterID(ctx)
	if err != nil {
		return nil, err
	}
	ownCluster := own != "" && own == metadata.Cluster
	if !ownCluster && !g.ClusterNamed {
		return nil, errors.New("the local broker is not this registry's, so name the cluster with --bootstrap-server")
	}
	whole, seen := slices.Clone(g.Topics), map[string]bool{"": true}
	for _, v := range versions {
		topic, _ := TopicOf(v.Subject)
		if seen[topic] {
			continue
		}
		seen[topic] = true
		_, err := topicscan.Open(ctx, g.Kafka, topic, topicscan.Everything)
		// On another cluster than the registry's, a missing topic suggests the wrong
		// cluster, unless the user has said where the records are.
		excused := len(g.Topics) > 0 || ownCluster && errors.Is(err, topicscan.ErrNoTopic)
		if err == nil {
			whole = append(whole, topic)
		} else if !excused {
			return nil, err
		}
	}
	slices.Sort(whole)
	return slices.Compact(whole), nil
}
