package dependants

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/topicscan"
)

// scan is the part of a search that reads the cluster.
type scan struct {
	Search
	// wanted holds the versions that a record may mean by each ID and GUID.
	wanted map[records.Name][]*Version

	// mu guards the report while several topics or partitions are under way.
	mu     sync.Mutex
	report *Report
}

// errFound ends a scan that is only to find the first record.
var errFound = errors.New("a record was found")

func newScan(search Search, report *Report, versions []remote.Version) *scan {
	s := &scan{Search: search, report: report, wanted: make(map[records.Name][]*Version)}
	for i, v := range versions {
		byID, byGUID := records.Name{ID: v.ID}, records.Name{GUID: v.GUID}
		s.wanted[byID] = append(s.wanted[byID], report.Versions[i])
		if v.GUID != "" {
			s.wanted[byGUID] = append(s.wanted[byGUID], report.Versions[i])
		}
	}
	return s
}

func (s *scan) run(ctx context.Context) error {
	if s.Kafka == nil {
		s.addGap(Gap{Cause: Failed, Text: fmt.Sprintf("any topic: %v", s.NoKafka)})
		return nil
	}
	for _, name := range s.Whole {
		topic, err := s.open(ctx, name)
		if err == nil {
			err = s.read(ctx, topic)
		}
		if errors.Is(err, errFound) {
			return nil
		} else if err != nil {
			return err
		}
		s.report.TopicsRead++
	}
	limited, cancel := context.WithTimeout(ctx, s.Budget.Time)
	defer cancel()
	// Positions come first, so that the topics cannot use up their time.
	positions := s.positions(limited)
	s.readWithinBudget(limited, s.openOthers(limited))
	for _, v := range s.report.Versions {
		slices.SortFunc(v.Topics, func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
		for _, topic := range v.Topics {
			topic.Groups = topic.unreadBy(positions[topic.Name])
		}
	}
	slices.SortStableFunc(s.report.Gaps, func(a, b Gap) int { return cmp.Compare(a.Topic, b.Topic) })
	return ctx.Err()
}

// open includes open transactions, which may yet commit, and aborted ones, which
// consumers see by default.
func (s *scan) open(ctx context.Context, name string) (*topicscan.Topic, error) {
	return topicscan.Open(ctx, s.Kafka, name, topicscan.Everything)
}

// openOthers opens every topic that the caller may read, apart from the Whole ones.
func (s *scan) openOthers(ctx context.Context) (topics []*topicscan.Topic) {
	listed, err := kadm.NewClient(s.Kafka).ListTopics(topicscan.Uncached(ctx))
	if err != nil {
		s.addGap(Gap{Cause: Failed, Text: fmt.Sprintf("the cluster's topics, which cannot be listed: %v", err)})
		return nil
	}
	names := slices.DeleteFunc(listed.Names(), func(name string) bool {
		return slices.Contains(s.Whole, name) || slices.ContainsFunc(s.Ignored, func(pattern string) bool { return subjectname.Match(pattern, name) })
	})
	// The loop outlives ctx, so that each topic that is left gets its gap.
	_ = remote.Each(context.WithoutCancel(ctx), s.allowed(names, s.MayReadTopic, "topic"), func(_ context.Context, name string) error {
		topic, err := s.open(ctx, name)
		if err != nil {
			s.topicFailed(ctx, name, err)
			return nil
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		topics = append(topics, topic)
		return nil
	})
	return topics
}

// allowed drops the names that the caller has no right to, and counts them in a gap.
func (s *scan) allowed(names []string, may func(string) bool, noun string) []string {
	all := len(names)
	names = slices.DeleteFunc(names, func(name string) bool { return may != nil && !may(name) })
	if len(names) < all {
		s.addGap(Gap{Cause: NoRights, Text: terminal.Count(all-len(names), noun) + " that you may not read"})
	}
	return names
}

// readWithinBudget takes the smallest topic first and gives each an equal share of
// what is left, so that one large topic cannot keep the others from being read.
func (s *scan) readWithinBudget(ctx context.Context, topics []*topicscan.Topic) {
	slices.SortFunc(topics, func(a, b *topicscan.Topic) int {
		return cmp.Or(cmp.Compare(a.Offsets(), b.Offsets()), cmp.Compare(a.Name, b.Name))
	})
	left := s.Budget.Records
	for i, topic := range topics {
		size := topic.Offsets()
		keepNewest(topic, left/int64(len(topics)-i))
		left -= topic.Offsets()
		err := s.read(ctx, topic)
		switch {
		case errors.Is(err, errFound):
			return
		case err != nil:
			s.topicFailed(ctx, topic.Name, err)
		case topic.Offsets() < size:
			s.topicGap(BudgetSpent, topic.Name, fmt.Sprintf("only the newest %d of its %d offsets fit the budget of %s", topic.Offsets(), size, terminal.Count(s.Budget.Records, "record")))
		default:
			s.report.TopicsRead++
		}
	}
}

// keepNewest cuts a topic to at most so many offsets, shared among its partitions.
func keepNewest(topic *topicscan.Topic, offsets int64) {
	partitions := topic.Partitions
	slices.SortFunc(partitions, func(a, b topicscan.Partition) int { return cmp.Compare(a.End-a.Start, b.End-b.Start) })
	for i, p := range partitions {
		kept := min(p.End-p.Start, offsets/int64(len(partitions)-i))
		partitions[i].Start = p.End - kept
		offsets -= kept
	}
}

func (s *scan) topicFailed(ctx context.Context, name string, err error) {
	switch {
	case errors.Is(err, topicscan.ErrNoTopic): // It was deleted meanwhile.
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		s.topicGap(NoRights, name, "the cluster refuses to let it be read")
	case ctx.Err() != nil:
		s.topicGap(BudgetSpent, name, fmt.Sprintf("the budget of %v ran out before its end", s.Budget.Time))
	default:
		s.topicGap(Failed, name, err.Error())
	}
}

func (s *scan) topicGap(cause Cause, name, reason string) {
	s.addGap(Gap{Cause: cause, Topic: name, Text: fmt.Sprintf("topic %q: %s", name, reason)})
}

func (s *scan) addGap(gap Gap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report.Gaps = append(s.report.Gaps, gap)
}

// positions returns, by topic, those of the groups that the caller may see.
func (s *scan) positions(ctx context.Context) map[string]topicscan.Positions {
	if !s.Groups {
		return nil
	}
	byTopic, err := topicscan.ReadPositions(ctx, s.Kafka)
	if err != nil {
		s.addGap(Gap{Cause: Failed, Text: fmt.Sprintf("some consumer groups: %v", err)})
	}
	all := topicscan.Positions{}
	for _, positions := range byTopic {
		maps.Copy(all, positions)
	}
	visible := s.allowed(slices.Sorted(maps.Keys(all)), s.MaySeeGroup, "consumer group")
	for _, positions := range byTopic {
		maps.DeleteFunc(positions, func(group string, _ map[int32]int64) bool {
			_, found := slices.BinarySearch(visible, group)
			return !found
		})
	}
	return byTopic
}

// unreadBy counts a partition in which a group has committed nothing as unread.
func (t *Topic) unreadBy(positions topicscan.Positions) (groups []string) {
	for group, committed := range positions {
		for partition, last := range t.last {
			if committed[partition] <= last {
				groups = append(groups, group)
				break
			}
		}
	}
	slices.Sort(groups)
	return groups
}
