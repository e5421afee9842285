// Package backup reads a registry's state from a file, a Kanon server or a
// schemas topic, examines it, and writes it to any of the three. Every source
// is replayed, so what is written holds no superseded, clashing or void record
// and means the same at any offset.
package backup

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/server"
)

const (
	// longestLine leaves room for the largest record, escaped twice.
	longestLine = 256 << 20
	replayBatch = 1024
)

// ErrMoved is wrapped by the error for Redpanda's records that no longer have
// their original offsets, by which alone the void ones are told.
var ErrMoved = errors.New("the records were written by Redpanda and have since been moved to other offsets")

// State is a replayed source.
type State struct {
	// Records counts what was read, and Void those that lost a race in Redpanda.
	Records, Void int

	registry  *registry.Registry
	ignoreSeq bool
	moved     bool
	// lines holds each record's line, if the source has lines.
	lines []int
}

func newState(ignoreSeq bool) *State {
	return &State{registry: registry.New(registry.Options{IgnoreSeq: ignoreSeq}), ignoreSeq: ignoreSeq}
}

func (s *State) apply(records []registry.Record) {
	s.Records += len(records)
	s.registry.Apply(records)
	for _, record := range records {
		var key struct{ Seq *int64 }
		if s.ignoreSeq || len(record.Value) == 0 || !bytes.Contains(record.Key, []byte(`"seq"`)) ||
			json.Unmarshal(record.Key, &key) != nil || key.Seq == nil {
			continue
		}
		// The loser of a race lands after the offset that it expected, never before.
		s.moved = s.moved || *key.Seq > record.Offset
		if *key.Seq != record.Offset {
			s.Void++
		}
	}
}

func (s *State) finish() (*State, error) {
	if s.moved {
		return nil, ErrMoved
	}
	return s, nil
}

// Stats counts the state's subjects and versions, and the records it skipped.
func (s *State) Stats() registry.Stats { return s.registry.Stats() }

// IsEmpty reports whether a backup of the state would have no lines.
func (s *State) IsEmpty() bool {
	for range s.registry.Export() {
		return false
	}
	return true
}

// FromTopic replays a schemas topic. With ignoreSeq, none of Redpanda's records is void.
func FromTopic(ctx context.Context, kafka []kgo.Opt, topic string, ignoreSeq bool) (*State, error) {
	s := newState(ignoreSeq)
	if err := server.Dump(ctx, kafka, topic, s.apply); err != nil {
		return nil, err
	}
	return s.finish()
}

// FromRegistry takes the state of a Kanon server.
func FromRegistry(ctx context.Context, client *remote.Client) (*State, error) {
	lines, err := client.Backup(ctx)
	if remote.IsAbsent(err) {
		return nil, fmt.Errorf("the registry at %s is not Kanon; give the cluster of its schemas topic with --bootstrap-server, or use 'kanon migrate'", client)
	} else if err != nil {
		return nil, err
	}
	return FromLines(bytes.NewReader(lines), client.String(), false)
}

// FromLines replays JSON Lines of kanonapi.Record, giving them the offsets from
// 0 on. It fails at the first line that is no such record.
func FromLines(r io.Reader, name string, ignoreSeq bool) (*State, error) {
	s := newState(ignoreSeq)
	scanner := bufio.NewScanner(textfile.NewReader(r))
	scanner.Buffer(nil, longestLine)
	var batch []registry.Record
	line := 1
	for ; scanner.Scan(); line++ {
		if len(bytes.TrimSpace(scanner.Bytes())) == 0 {
			continue
		}
		record, err := parseLine(scanner.Bytes())
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, line, err)
		}
		record.Offset = int64(len(s.lines))
		s.lines = append(s.lines, line)
		if batch = append(batch, record); len(batch) == replayBatch {
			s.apply(batch)
			batch = nil
		}
	}
	if err := scanner.Err(); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, line, err)
	}
	s.apply(batch)
	return s.finish()
}

func parseLine(line []byte) (registry.Record, error) {
	const shape = `a backup has one {"key": TEXT, "value": TEXT or null} on each line`
	if !utf8.Valid(line) {
		return registry.Record{}, errors.New("the line is not UTF-8")
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(line, &fields); err != nil {
		return registry.Record{}, fmt.Errorf("the line is not a whole JSON object; %s", shape)
	}
	// A missing value must not pass for a tombstone.
	var record kanonapi.Record
	if json.Unmarshal(fields["key"], &record.Key) != nil || json.Unmarshal(fields["value"], &record.Value) != nil {
		return registry.Record{}, fmt.Errorf("the key or the value is missing or not a string; %s", shape)
	}
	return registry.Record{Key: bytesOf(record.Key), Value: bytesOf(record.Value)}, nil
}

func bytesOf(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

func textOf(data []byte) *string {
	if data == nil {
		return nil
	}
	return new(string(data))
}

func portable(record registry.Record) kanonapi.Record {
	return kanonapi.Record{Key: textOf(record.Key), Value: textOf(record.Value)}
}

// WriteLines writes the state as JSON Lines.
func (s *State) WriteLines(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	for record := range s.registry.Export() {
		if err := encoder.Encode(portable(record)); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
