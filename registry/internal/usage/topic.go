package usage

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/internal/client/topicscan"
)

const (
	saveInterval = 2 * time.Second
	// retryInterval is the pause after a failure, which may well be a lack of rights.
	retryInterval = time.Minute
	saveTimeout   = 10 * time.Second
	// lastSaveTimeout bounds how long a node that stops waits for Kafka.
	lastSaveTimeout = 2 * time.Second
)

// topicTuning lets compaction begin early, since each report reads the whole topic.
var topicTuning = map[string]string{"segment.bytes": "8388608", "min.cleanable.dirty.ratio": "0.1"}

// saver writes a node's accesses to the topic, in which all nodes' meet. They need no
// leader, as the newest access wins whatever the order of the records.
type saver struct {
	*Service
	// client is nil until there is something to save.
	client   *kgo.Client
	prepared bool
	stop     context.CancelFunc
	stopped  chan struct{}
}

func startSaver(service *Service) *saver {
	ctx, stop := context.WithCancel(context.Background())
	s := &saver{Service: service, stop: stop, stopped: make(chan struct{})}
	go s.run(ctx)
	return s
}

func (s *saver) run(ctx context.Context) {
	defer close(s.stopped)
	for pause := saveInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		err := s.save(ctx, saveTimeout, false)
		if err != nil && pause == saveInterval && ctx.Err() == nil {
			s.config.Logger.Warn("other nodes cannot see who fetches schemas from this one", "topic", s.config.Topic, "reason", err)
		}
		pause = saveInterval
		if err != nil {
			pause = retryInterval
		}
	}
}

// Close saves what is left. No request may be under way.
func (s *Service) Close() {
	if s.saver == nil {
		return
	}
	s.saver.stop()
	<-s.saver.stopped
	_ = s.saver.save(context.Background(), lastSaveTimeout, true) // The notes are not worth a failed stop.
	if s.saver.client != nil {
		s.saver.client.Close()
	}
}

func (s *saver) save(ctx context.Context, timeout time.Duration, all bool) (err error) {
	due := s.noted.due(time.Now(), all)
	if len(due) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if s.client == nil {
		// A duplicate does no harm, and a write without idempotence can be given up on.
		s.client, err = kgo.NewClient(slices.Concat(s.config.Client, []kgo.Opt{kgo.DisableIdempotentWrite()})...)
		if err != nil {
			return err
		}
	}
	if !s.prepared {
		if err := s.config.Store.PrepareTopic(ctx, s.client, s.config.Topic, topicTuning); err != nil {
			return err
		}
		s.prepared = true
	}
	// A request that a silent broker has taken outlasts ctx, until the client closes.
	produced, client := make(chan error, 1), s.client
	go func() { produced <- produce(ctx, client, s.config.Topic, due) }()
	select {
	case err = <-produced:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		s.noted.markSaved(due, time.Now())
	}
	return err
}

// produce makes each record only when the client has room for it, since a busy node
// has many accesses due at once.
func produce(ctx context.Context, client *kgo.Client, topic string, due []dueNote) error {
	var outcome kgo.FirstErrPromise
	for _, n := range due {
		client.Produce(ctx, n.record(topic), outcome.Promise())
	}
	return outcome.Err()
}

// kindNames spells each Kind in the topic.
var kindNames = []string{FetchByID: "id", Fetch: "fetch", Register: "register"}

// record writes by hand what decodeRecord reads, as there is one for each version in use.
func (n dueNote) record(topic string) *kgo.Record {
	text := make([]byte, 0, 96+len(n.scope)+len(n.by))
	text = jsontree.AppendString(append(text, `{"kind":`...), kindNames[n.kind])
	text = jsontree.AppendString(append(text, `,"scope":`...), n.scope)
	text = append(strconv.AppendInt(append(text, `,"id":`...), int64(n.id), 10), '}')
	keyEnd := len(text)
	text = jsontree.AppendString(append(text, `{"by":`...), n.by)
	text = time.Unix(0, n.at).UTC().AppendFormat(append(text, `,"at":"`...), time.RFC3339Nano)
	text = append(text, `"}`...)
	return &kgo.Record{Topic: topic, Key: text[:keyEnd], Value: text[keyEnd:]}
}

func decodeRecord(record *kgo.Record) (k key, access dependants.Access, ok bool) {
	var stored struct {
		Kind, Scope string
		ID          int32
	}
	if json.Unmarshal(record.Key, &stored) != nil || json.Unmarshal(record.Value, &access) != nil {
		return k, access, false
	}
	kind := slices.Index(kindNames, stored.Kind)
	return key{stored.Scope, stored.ID, Kind(kind)}, access, kind >= 0
}

// readSaved gives visit each access in the topic, one at a time.
func (s *Service) readSaved(ctx context.Context, visit func(key, dependants.Access)) error {
	client, err := s.config.Kafka()
	if err != nil {
		return err
	}
	topic, err := topicscan.Open(ctx, client, s.config.Topic, topicscan.Everything)
	if errors.Is(err, topicscan.ErrNoTopic) {
		return nil
	} else if err != nil {
		return err
	}
	topic.Partitions = topic.Partitions[:1] // Nothing is saved to a topic that has more.
	return topic.Scan(ctx, func(topicscan.Partition) topicscan.Visitor {
		return func(records []*kgo.Record, _ int64) error {
			for _, record := range records {
				k, access, ok := decodeRecord(record)
				if ok {
					visit(k, access)
				}
			}
			return nil
		}
	})
}
