// Package dependants finds what depends on versions of a registry: other schemas,
// aliases, declared readers, records in topics and the consumer groups that have yet
// to read those. A report also says what was not looked at, and it is an all-clear
// only if that is nothing.
package dependants

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/client/remote"
)

// Registry is a registry as the caller may see it. It must be safe for concurrent use.
type Registry interface {
	// Referrers lists the versions that refer to one directly, soft-deleted ones too.
	Referrers(ctx context.Context, key remote.Key) ([]remote.Key, error)
	// AliasesByTarget maps each subject that has aliases to their names.
	AliasesByTarget(ctx context.Context) (map[string][]string, error)
	// Readers lists the declared readers of a subject, or for "" of all subjects.
	Readers(ctx context.Context, subject string) ([]readerset.Reader, error)
	// Holders lists the versions that have an ID, in the context in which a
	// consumer of the subject would find it.
	Holders(ctx context.Context, id int, subject string) ([]remote.Key, error)
}

// Budget bounds what one search reads of a cluster.
type Budget struct {
	// Records is shared among the topics. One that holds more than its share has
	// only its newest records read.
	Records int64
	Time    time.Duration
}

// Search says where to look.
type Search struct {
	Registry Registry
	// Kafka is nil if no topic can be read, and NoKafka then gives the reason.
	Kafka   *kgo.Client
	NoKafka error
	// Ignored holds patterns of the topics in which the registry keeps its own state.
	Ignored []string
	// MayReadTopic and MaySeeGroup are for a Kafka client that has more rights than
	// the caller. What they refuse is counted in a gap, and not named. Nil allows all.
	MayReadTopic, MaySeeGroup func(name string) bool
	// Whole lists topics that are read first and in full, outside the budget.
	Whole  []string
	Budget Budget
	// UntilFirst stops reading at the first record that depends on a version.
	UntilFirst bool
	// Groups asks for the consumer groups that have yet to read each version.
	Groups bool
	// Progress may be nil.
	Progress func(stage string, done, total int64)
}

// Report is what a search found.
type Report struct {
	// Versions has an entry for each version that was asked about, in that order.
	Versions []*Version `json:"versions"`
	// TopicsRead counts the topics that were read in full.
	TopicsRead int   `json:"topicsRead"`
	Gaps       []Gap `json:"notLookedAt"`
}

// Version is a version with all that was found to depend on it.
type Version struct {
	remote.Key
	ID        int          `json:"id"`
	Deleted   bool         `json:"deleted,omitempty"`
	Referrers []remote.Key `json:"referrers"`
	// Aliases are those of the version's subject.
	Aliases []string `json:"aliases,omitempty"`
	Topics  []*Topic `json:"topics"`
	// Readers names the declared readers that count for this version.
	Readers []string `json:"readers"`
	// LastFetched and LastRegistered are set only in a Usage, and only if they are known.
	LastFetched    *Access `json:"lastFetched,omitempty"`
	LastRegistered *Access `json:"lastRegistered,omitempty"`
}

// Topic covers the records of one topic that were written with a version.
type Topic struct {
	Name    string `json:"topic"`
	Records int64  `json:"records"`
	// Partition and Offset locate one of the records.
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	// Groups lists the consumer groups that have some of the records ahead of them.
	Groups []string `json:"unreadBy,omitempty"`

	// last holds the offset of the last such record in each partition.
	last map[int32]int64
}

// Cause says why something was not looked at.
type Cause string

// The causes.
const (
	NoRights    Cause = "rights"
	BudgetSpent Cause = "budget"
	Failed      Cause = "failure"
)

// Gap is something that a search did not look at.
type Gap struct {
	Cause Cause `json:"cause"`
	// Topic is set if the gap is in one topic that the caller may know of.
	Topic string `json:"topic,omitempty"`
	// Text names the thing and the reason, as in `topic "a": you may not read it`.
	Text string `json:"text"`
}

// Find looks for what depends on the versions. A part of the cluster that cannot
// be read becomes a gap. Only a failure of the registry, or of one of the Whole
// topics, is an error.
func (s Search) Find(ctx context.Context, versions []remote.Version) (*Report, error) {
	aliases, err := s.Registry.AliasesByTarget(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing aliases: %w", err)
	}
	report := &Report{Versions: make([]*Version, len(versions)), Gaps: []Gap{}}
	for i, v := range versions {
		report.Versions[i] = &Version{Key: v.Key(), ID: v.ID, Deleted: v.Deleted, Aliases: aliases[v.Subject], Topics: []*Topic{}}
	}
	s.addReaders(ctx, report)
	err = remote.Each(ctx, report.Versions, func(ctx context.Context, v *Version) error {
		referrers, err := s.Registry.Referrers(ctx, v.Key)
		if err != nil {
			return fmt.Errorf("listing the schemas that refer to %v: %w", v.Key, err)
		}
		v.Referrers = append([]remote.Key{}, referrers...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return report, newScan(s, report, versions).run(ctx)
}

func (s Search) addReaders(ctx context.Context, report *Report) {
	readers, err := s.Registry.Readers(ctx, "")
	if err != nil {
		report.Gaps = append(report.Gaps, Gap{Cause: Failed, Text: fmt.Sprintf("the declared readers: %v", err)})
	}
	names := map[remote.Key][]string{}
	for _, reader := range readers {
		key := remote.Key{Subject: reader.Subject, Version: reader.Version}
		names[key] = append(names[key], reader.Name)
	}
	for _, v := range report.Versions {
		v.Readers = append([]string{}, names[v.Key]...)
	}
}

// TopicOf returns the topic that a subject is named after, or "", and whether the
// subject is that of the topic's keys.
func TopicOf(subject string) (topic string, key bool) {
	_, name := subjectname.Split(subject)
	if topic, ok := strings.CutSuffix(name, "-value"); ok {
		return topic, false
	}
	if topic, ok := strings.CutSuffix(name, "-key"); ok {
		return topic, true
	}
	return "", false
}
