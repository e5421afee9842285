// Package journal keeps the broker's own state (topics, producer IDs, committed
// offsets and transactions) as keys and JSON values in one compacted log.
package journal

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/internal/base/kafka/batch"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

// maxWrite keeps a batch well within the 32 bits that hold its length.
const maxWrite = 128 << 20

// Journal is the log of the broker's state.
type Journal struct {
	// Log is exposed for maintenance and closing.
	Log *partition.Log
	Dir string
	env partition.Env
}

// State is what a replay of the journal gives.
type State struct {
	// values holds the latest value of every key.
	values map[string][]byte
	// deleted holds the values that deletions removed, as far as compaction has kept them.
	deleted map[string][][]byte
}

// Keys returns the sorted keys that start with prefix.
func (s State) Keys(prefix string) []string {
	keys := slices.Sorted(maps.Keys(s.values))
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

// Change sets a key to a value's JSON, or deletes it if the value is nil.
type Change struct {
	Key   string
	Value any
}

// Deletions returns the changes that delete keys.
func Deletions(keys []string) []Change {
	changes := make([]Change, len(keys))
	for i, key := range keys {
		changes[i].Key = key
	}
	return changes
}

// Open recovers and reads the journal in dir.
func Open(env partition.Env, dir string, segmentBytes int64) (*Journal, State, error) {
	log, err := partition.Open(env, dir, partition.Policy{
		SegmentBytes: segmentBytes, SegmentMillis: math.MaxInt64,
		Compact: true, MinDirtyRatio: 0.5, MaxLagMillis: math.MaxInt64,
	})
	if err != nil {
		return nil, State{}, err
	}
	state, err := Replay(log.Scan)
	if err != nil {
		log.Close()
		return nil, State{}, err
	}
	return &Journal{log, dir, env}, state, nil
}

// Replay builds the state from the batches that scan visits.
func Replay(scan func(visit func(batch.Batch) error) error) (State, error) {
	s := State{map[string][]byte{}, map[string][][]byte{}}
	apply := func(record *batch.Record) error { //nolint:unparam // Each takes a function that may fail.
		key := string(record.Key)
		if record.Value != nil {
			s.values[key] = slices.Clone(record.Value)
		} else if old, held := s.values[key]; held {
			s.deleted[key] = append(s.deleted[key], old)
			delete(s.values, key)
		}
		return nil
	}
	err := scan(func(b batch.Batch) error { return b.Each(math.MaxInt32, apply) })
	return s, err
}

// Load decodes the values whose keys start with prefix, by the rest of their keys.
func Load[T any](state State, prefix string) (map[string]T, error) {
	values := map[string]T{}
	for key, data := range state.values {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			value, err := decode[T](key, data)
			if err != nil {
				return nil, err
			}
			values[name] = value
		}
	}
	return values, nil
}

// LoadDeleted decodes the deleted values whose keys start with prefix.
func LoadDeleted[T any](state State, prefix string) ([]T, error) {
	var values []T
	for key, history := range state.deleted {
		if !strings.HasPrefix(key, prefix) {
			continue
		}
		for _, data := range history {
			value, err := decode[T](key, data)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
	}
	return values, nil
}

func decode[T any](key string, data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	if err != nil {
		return value, fmt.Errorf("the journal's entry %q cannot be read: %w", key, err)
	}
	return value, nil
}

// Append writes changes that survive a crash together or not at all. They are
// durable, with all earlier ones, once Sync of the result has returned.
func (j *Journal) Append(changes ...Change) (end int64, err error) {
	if len(changes) == 0 {
		return 0, nil
	}
	records, now := make([]batch.Record, len(changes)), j.env.Now().UnixMilli()
	size := 0
	for i, change := range changes {
		records[i] = batch.Record{Key: []byte(change.Key), Timestamp: now}
		if change.Value != nil {
			records[i].Value, err = json.Marshal(change.Value)
			if err != nil {
				return 0, err
			}
		}
		size += len(records[i].Key) + len(records[i].Value)
		if size > maxWrite {
			return 0, fault.New(kerr.MessageTooLarge, "one change to the broker's state may take at most %d bytes", maxWrite)
		}
	}
	receipt, err := j.Log.Append(batch.Build(batch.NoProducer, records...), false)
	return receipt.Next, err
}

// Sync waits until the Append that returned end is durable. After a failure its
// changes may or may not survive, and the journal takes no more.
func (j *Journal) Sync(end int64) error { return j.Log.Sync(end) }

// Write is Append and Sync.
func (j *Journal) Write(changes ...Change) error {
	end, err := j.Append(changes...)
	if err != nil {
		return err
	}
	return j.Sync(end)
}

// Unavailable turns a failure to store a coordinator's state into the error that
// makes clients try again.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(kerr.CoordinatorNotAvailable, "%s", *fault.Message(err))
}
