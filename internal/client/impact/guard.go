package impact

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/topicscan"
	"github.com/kanon/kanon/serde"
)

// Guard looks for records that would be unreadable after a permanent delete.
type Guard struct {
	Registry *remote.Client
	Kafka    *kgo.Client
	// Topics, if empty, is the topic in the subject's name.
	Topics []string
	// ClusterNamed says that the user chose Kafka. A cluster reached by default
	// counts only if it is the registry's own.
	ClusterNamed bool
	Progress     func(stage string, done, total int64)
}

// inUseError names a record that needs a version.
type inUseError struct {
	version remote.Version
	record  string
}

func (e *inUseError) Error() string {
	return fmt.Sprintf("%v has the ID %d, which is still in %s", e.version.Key(), e.version.ID, e.record)
}

// Unused returns nil if no record in the topics was written with one of the
// versions, which belong to one subject. It fails too if that cannot be told.
func (g Guard) Unused(ctx context.Context, versions []remote.Version) error {
	subject := versions[0].Subject
	topic, sides := topicOf(subject)
	topics := g.Topics
	if len(topics) == 0 && topic == "" {
		return fmt.Errorf("the name %q does not tell which topic to check, so give it with --topic", subject)
	} else if len(topics) == 0 {
		topics = []string{topic}
	}
	ownCluster, err := g.onOwnCluster(ctx)
	if err != nil {
		return fmt.Errorf("the topic cannot be checked: %w", err)
	}
	if !ownCluster && !g.ClusterNamed {
		return errors.New("the topic cannot be checked without --bootstrap-server, as the local broker is not this registry's")
	}
	for _, topic := range topics {
		err := g.search(ctx, topic, sides, versions)
		if _, inUse := errors.AsType[*inUseError](err); inUse {
			return err
		}
		// A topic that the user named, or one on a stranger's cluster, may be a slip.
		neverUsed := errors.Is(err, topicscan.ErrNoTopic) && ownCluster && len(g.Topics) == 0
		if err != nil && !neverUsed {
			return fmt.Errorf("the topic cannot be checked: %w", err)
		}
	}
	return nil
}

// topicOf returns the topic in a subject's name, or "", and the sides of a
// record on which its IDs can stand: true for the key.
func topicOf(subject string) (topic string, sides []bool) {
	_, name := subjectname.Split(subject)
	if topic, ok := strings.CutSuffix(name, "-value"); ok {
		return topic, []bool{false}
	}
	if topic, ok := strings.CutSuffix(name, "-key"); ok {
		return topic, []bool{true}
	}
	return "", []bool{false, true}
}

func (g Guard) onOwnCluster(ctx context.Context) (bool, error) {
	metadata, err := kadm.NewClient(g.Kafka).BrokerMetadata(ctx)
	if err != nil {
		return false, err
	}
	own, err := g.Registry.ClusterID(ctx)
	return own != "" && own == metadata.Cluster, err
}

func (g Guard) search(ctx context.Context, name string, sides []bool, versions []remote.Version) error {
	wanted := make(map[schemaKey]remote.Version)
	for _, v := range versions {
		wanted[schemaKey{id: v.ID}] = v
		if v.GUID != "" {
			wanted[schemaKey{guid: v.GUID}] = v
		}
	}
	// An open transaction may yet commit, and by default consumers see aborted ones too.
	topic, err := topicscan.Open(ctx, g.Kafka, name, topicscan.Everything)
	if err != nil {
		return err
	}
	var done atomic.Int64
	return topic.Scan(ctx, func(topicscan.Partition) topicscan.Visitor {
		return func(records []*kgo.Record, passed int64) error {
			for _, record := range records {
				for _, key := range sides {
					frame, err := serde.ParseRecord(record, key)
					if v, ok := wanted[schemaKey{frame.ID, frame.GUID}]; ok && err == nil {
						return &inUseError{v, fmt.Sprintf("topic %q (partition %d, offset %d)", name, record.Partition, record.Offset)}
					}
				}
			}
			g.Progress("Reading "+name, done.Add(passed), topic.Offsets())
			return nil
		}
	})
}
