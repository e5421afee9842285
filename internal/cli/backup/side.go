package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/sidestate"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/server"
)

// Cluster says where in Kafka a registry keeps its state.
type Cluster struct {
	Kafka []kgo.Opt
	// Topic is the schemas topic.
	Topic string
	// SideTopics maps the name of a kind of side state to its topic, where that is not the default.
	SideTopics map[string]string
	// IgnoreSeq counts every record of Redpanda's, even one that seems to have lost a race.
	IgnoreSeq bool
}

func (c Cluster) topicOf(kind sidestate.Kind) string {
	topic := cmp.Or(c.SideTopics[kind.Name], kind.Topic)
	if kind.Own {
		return sidestate.OwnTopic(topic, c.Topic)
	}
	return topic
}

// Counts returns the numbers of associations, keys and so on, by their plural.
// It leaves out those of which the state has none.
func (s *State) Counts() map[string]int {
	counts := map[string]int{}
	if n := len(s.registry.For(nil).Associations()); n > 0 {
		counts["associations"] = n
	}
	for name, state := range s.side {
		if n := len(state.Records()); n > 0 {
			counts[name] = n
		}
	}
	return counts
}

// applySide notes a record that cannot be read as a finding at place.
func (s *State) applySide(name string, record sidestate.Record, place Finding) {
	s.Records++
	if err := s.side[name].Apply(record); err != nil {
		place.Severity, place.Kind, place.Message = Error, string(registry.UnreadableRecord), fmt.Sprintf("among the %s: %v", name, err)
		s.sideSkipped = append(s.sideSkipped, place)
	}
}

// DownloadSide replaces the state's side state, such as keys, with that of any registry.
func (s *State) DownloadSide(ctx context.Context, client *remote.Client) error {
	side, unread, err := sidestate.Download(ctx, client, s.catalog)
	if err == nil {
		s.side, s.Unread = side, unread
	}
	return err
}

// readSideTopics replays those of the side topics that exist. Kafka does not say
// whether a topic exists to a client without rights on it, so that is no error.
func (s *State) readSideTopics(ctx context.Context, cluster Cluster) error {
	client, err := kgo.NewClient(cluster.Kafka...)
	if err != nil {
		return err
	}
	defer client.Close()
	for _, kind := range sidestate.Kinds {
		topic := cluster.topicOf(kind)
		err := findTopic(ctx, client, topic)
		if err == nil {
			err = server.Dump(ctx, cluster.Kafka, topic, func(records []registry.Record) {
				for _, record := range records {
					s.applySide(kind.Name, sideRecord(record), Finding{Offset: &record.Offset})
				}
			})
		}
		switch {
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			s.Unread = append(s.Unread, fmt.Sprintf("any %s in topic %s, on which these credentials have no rights", kind.Name, topic))
		case err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition):
			return err
		}
	}
	return nil
}

func sideRecord(record registry.Record) sidestate.Record {
	return sidestate.Record{Key: record.Key, Value: record.Value, Timestamp: record.Timestamp}
}

// SameSide reports whether two states have equal side state.
func (s *State) SameSide(other *State) bool {
	for name, state := range s.side {
		diff := sidestate.Compare(state.Records(), other.side[name].Records())
		if len(diff.Writes)+len(diff.Removals) > 0 {
			return false
		}
	}
	return true
}

// sideWrite is what a target lacks of one kind of side state.
type sideWrite struct {
	kind sidestate.Kind
	sidestate.Diff
}

// sideWrites fails if the target holds something that the writes would destroy.
func (s *State) sideWrites(target *State) (writes []sideWrite, err error) {
	for _, kind := range sidestate.Kinds {
		wanted, held := s.side[kind.Name], target.side[kind.Name]
		if err := wanted.Conflict(held); err != nil {
			return nil, fmt.Errorf("the %s cannot be restored: %w", kind.Name, err)
		}
		if diff := sidestate.Compare(wanted.Records(), held.Records()); len(diff.Writes) > 0 {
			writes = append(writes, sideWrite{kind, diff})
		}
	}
	return writes, nil
}

func (s *State) uploadSide(ctx context.Context, client *remote.Client, kind sidestate.Kind, records []sidestate.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := s.side[kind.Name].Upload(ctx, client, records); err != nil {
		return fmt.Errorf("writing the %s: %w", kind.Name, err)
	}
	return nil
}
