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
	"slices"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/sidestate"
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
	// Unread names what the source may hold and could not be looked at.
	Unread []string

	// side holds the state of each of sidestate.Kinds, by name, and sideSkipped
	// the records of theirs that could not be read.
	side        map[string]sidestate.State
	sideSkipped []Finding

	nextOffset int64
	registry   *registry.Registry
	ignoreSeq  bool
	moved      bool
	// lines holds each record's line, if the source has lines.
	lines []int
}

func newState(ignoreSeq bool) *State {
	s := &State{registry: registry.New(registry.Options{IgnoreSeq: ignoreSeq}), ignoreSeq: ignoreSeq, side: map[string]sidestate.State{}}
	for _, kind := range sidestate.Kinds {
		s.side[kind.Name] = kind.New()
	}
	return s
}

func (s *State) apply(records []registry.Record) {
	s.Records += len(records)
	s.registry.Apply(records)
	for _, record := range records {
		s.nextOffset = record.Offset + 1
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
func (s *State) Stats() registry.Stats {
	stats := s.registry.Stats()
	stats.SkippedRecords += len(s.sideSkipped)
	return stats
}

// IsEmpty reports whether a backup of the state would have no lines.
func (s *State) IsEmpty() bool {
	for range s.registry.Export() {
		return false
	}
	return len(s.Counts()) == 0
}

// FromTopics replays a schemas topic and the topics of the side state.
func FromTopics(ctx context.Context, cluster Cluster) (*State, error) {
	s := newState(cluster.IgnoreSeq)
	if err := server.Dump(ctx, cluster.Kafka, cluster.Topic, s.apply); err != nil {
		return nil, err
	}
	if err := s.readSideTopics(ctx, cluster); err != nil {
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
	s, err := FromLines(bytes.NewReader(lines), client.String(), false)
	if err != nil {
		return nil, err
	}
	return s, s.DownloadSide(ctx, client)
}

// line is one line of a backup.
type line struct {
	// Kind names a kind of side state. It is empty for a record of the schemas topic.
	Kind string `json:"kind,omitempty"`
	kanonapi.Record
	// Timestamp, in milliseconds, is kept for side state, where keys expire by it.
	Timestamp int64 `json:"timestamp,omitempty"`
}

// FromLines replays a backup, giving the records of the schemas topic the offsets
// from 0 on. It fails at the first line that is no record.
func FromLines(r io.Reader, name string, ignoreSeq bool) (*State, error) {
	s := newState(ignoreSeq)
	scanner := bufio.NewScanner(textfile.NewReader(r))
	scanner.Buffer(nil, longestLine)
	var batch []registry.Record
	number := 1
	for ; scanner.Scan(); number++ {
		if len(bytes.TrimSpace(scanner.Bytes())) == 0 {
			continue
		}
		kind, record, err := parseLine(scanner.Bytes())
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		if kind != "" {
			s.applySide(kind, sideRecord(record), Finding{Line: number})
			continue
		}
		record.Offset = int64(len(s.lines))
		s.lines = append(s.lines, number)
		batch = append(batch, record)
		if len(batch) == replayBatch {
			s.apply(batch)
			batch = nil
		}
	}
	if err := scanner.Err(); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, number, err)
	}
	s.apply(batch)
	return s.finish()
}

func parseLine(text []byte) (kind string, record registry.Record, err error) {
	const shape = `a backup has one {"key": TEXT, "value": TEXT or null} on each line`
	if !utf8.Valid(text) {
		return "", record, errors.New("the line is not UTF-8")
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return "", record, fmt.Errorf("the line is not a whole JSON object; %s", shape)
	}
	// A missing value must not pass for a tombstone.
	var parsed line
	if json.Unmarshal(fields["key"], &parsed.Key) != nil || json.Unmarshal(fields["value"], &parsed.Value) != nil {
		return "", record, fmt.Errorf("the key or the value is missing or not a string; %s", shape)
	}
	// A dump made by another tool may have a timestamp in any form, which is not needed.
	if fields["kind"] != nil {
		err = json.Unmarshal(text, &parsed)
		if err != nil || !slices.ContainsFunc(sidestate.Kinds, func(kind sidestate.Kind) bool { return kind.Name == parsed.Kind }) {
			return "", record, fmt.Errorf("the kind %.40s is unknown to this Kanon, or the timestamp is not a number", fields["kind"])
		}
	}
	return parsed.Kind, registry.Record{Key: bytesOf(parsed.Key), Value: bytesOf(parsed.Value), Timestamp: parsed.Timestamp}, nil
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
	for _, kind := range sidestate.Kinds {
		for _, record := range logRecords(s.side[kind.Name].Records()) {
			if err := encoder.Encode(line{kind.Name, portable(record), record.Timestamp}); err != nil {
				return err
			}
		}
	}
	return buffered.Flush()
}
