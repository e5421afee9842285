// Package impact tells what a topic's records need of the registry, and what a
// candidate schema would make of them.
package impact

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/topicscan"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde"
)

// maxExamples is how many unreadable records are named for one schema.
const maxExamples = 3

// Options describe a scan.
type Options struct {
	Registry *remote.Client
	Kafka    *kgo.Client
	Topic    string
	// Key looks at the records' keys in place of their values.
	Key bool
	// Subject selects the context in which IDs are looked up.
	Subject string
	// Candidate, if set, is tried on every record.
	Candidate schemas.Schema
	// RuleSet, if set, has write conditions that are tried on every record.
	RuleSet  *contract.RuleSet
	Progress func(stage string, done, total int64)
}

// Report is what a scan found. Every record counts once: under a schema, as a
// tombstone or as unframed.
type Report struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	Records    int64  `json:"records"`
	Tombstones int64  `json:"tombstones"`
	// Unframed counts records that name no schema. Once a topic has shown
	// a hundred IDs that the registry lacks, further such IDs count here too.
	Unframed int64 `json:"unframed"`
	// Unreadable adds up that of all schemas.
	Unreadable int64    `json:"unreadable"`
	Schemas    []*Usage `json:"schemas"`
	Groups     []*Group `json:"groups"`
	// Conditions is nil unless a rule set was tried.
	Conditions *Conditions `json:"conditions,omitempty"`
	// GroupsError says why the consumer groups are unknown, if they are.
	GroupsError string `json:"groupsError,omitempty"`
}

// Usage covers the records written with one schema.
type Usage struct {
	// ID is 0 for a GUID that has none in the subject's context.
	ID       int          `json:"id"`
	GUID     string       `json:"guid,omitempty"`
	Type     schemas.Type `json:"schemaType,omitempty"`
	Versions []remote.Key `json:"versions,omitempty"`
	// Problem says why the schema is unknown or of no use.
	Problem string `json:"problem,omitempty"`
	Records int64  `json:"records"`
	// Unreadable counts the records that the candidate fails on, and Corrupt
	// those of them that their own schema fails on too.
	Unreadable int64     `json:"unreadable"`
	Corrupt    int64     `json:"corrupt"`
	Examples   []Example `json:"examples,omitempty"`
}

// Example is a record that the candidate cannot read, or that a condition refuses.
type Example struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Reason    string `json:"reason"`
}

// Scan reads a topic to its present end, in memory that does not grow with the
// number of records.
func Scan(ctx context.Context, options Options) (*Report, error) {
	var err error
	if options.Subject, err = subjectOf(ctx, options.Registry, options.Subject); err != nil {
		return nil, err
	}
	topic, err := topicscan.Open(ctx, options.Kafka, options.Topic, topicscan.OnlyCommitted)
	if err != nil {
		return nil, err
	}
	report := &Report{Topic: topic.Name, Partitions: len(topic.Partitions), Schemas: []*Usage{}, Groups: []*Group{}}
	positions, err := readPositions(ctx, options.Kafka, topic.Name)
	if err != nil {
		report.GroupsError = err.Error()
	}
	s := &scan{Options: options, writers: newWriters(options), total: topic.Offsets()}
	if options.Candidate != nil {
		if s.trials, err = newTrials(options); err != nil {
			return nil, err
		}
	}
	if options.RuleSet != nil {
		report.Conditions = newConditions()
		if s.judge, err = newJudge(ctx, options); err != nil {
			return nil, err
		}
	}
	var tallies []*tally
	err = topic.Scan(ctx, func(p topicscan.Partition) topicscan.Visitor {
		t := &tally{scan: s, partition: p.ID, marks: positions.marks(p.ID), counts: make(map[schemaKey]*count)}
		t.conditions = newConditions()
		t.stretches = make([]int64, len(t.marks)+1)
		tallies = append(tallies, t)
		return func(records []*kgo.Record, passed int64) error { return t.visit(ctx, records, passed) }
	})
	if err != nil {
		return nil, err
	}
	report.add(tallies)
	report.Groups = append(report.Groups, positions.groups(tallies)...)
	return report, nil
}

type scan struct {
	Options
	writers *writers
	// trials is nil if there is no candidate, and judge if there is no rule set.
	trials *trials
	judge  *judge
	total  int64
	done   atomic.Int64
}

// tally counts one partition. The offsets that groups have committed, its
// marks, cut the partition into stretches that are counted apart.
type tally struct {
	*scan
	partition            int32
	marks                []int64
	stretch              int
	stretches            []int64
	tombstones, unframed int64
	counts               map[schemaKey]*count
	conditions           *Conditions
}

// count covers one schema in one partition, stretch by stretch.
type count struct {
	writer              *writer
	records, unreadable []int64
	corrupt             int64
	examples            []Example
}

func (t *tally) visit(ctx context.Context, records []*kgo.Record, passed int64) error {
	var key schemaKey
	var current *count
	for _, record := range records {
		for t.stretch < len(t.marks) && record.Offset >= t.marks[t.stretch] {
			t.stretch++
		}
		t.stretches[t.stretch]++
		frame, err := serde.ParseRecord(record, t.Key)
		if err != nil {
			if errors.Is(err, serde.ErrTombstone) {
				t.tombstones++
			} else {
				t.unframed++
			}
			continue
		}
		if next := (schemaKey{frame.ID, frame.GUID}); current == nil || next != key {
			if current, err = t.countFor(ctx, next); err != nil {
				return err
			}
			key = next
		}
		if current == nil {
			t.unframed++
			continue
		}
		current.records[t.stretch]++
		if err := t.try(ctx, current, record); err != nil {
			return err
		}
		if t.judge == nil {
			continue
		}
		if err := t.judge.try(ctx, record, t.conditions); err != nil {
			return err
		}
	}
	t.Progress("Reading "+t.Topic, t.done.Add(passed), t.total)
	return nil
}

// countFor returns nil for a key that is taken for no frame at all.
func (t *tally) countFor(ctx context.Context, key schemaKey) (*count, error) {
	if known := t.counts[key]; known != nil {
		return known, nil
	}
	writer, err := t.writers.get(ctx, key)
	if writer == nil {
		return nil, err
	}
	t.counts[key] = &count{writer: writer, records: make([]int64, len(t.stretches)), unreadable: make([]int64, len(t.stretches))}
	return t.counts[key], nil
}

var errAbsent = errors.New("the registry has no such schema")

// try counts a record that the candidate, if there is one, cannot read.
func (t *tally) try(ctx context.Context, c *count, record *kgo.Record) (err error) {
	if t.trials == nil {
		return nil
	}
	result := outcome{reason: errAbsent}
	if !c.writer.absent {
		result, err = t.trials.try(ctx, record)
	}
	if result.reason == nil {
		return err
	}
	c.unreadable[t.stretch]++
	if result.corrupt {
		c.corrupt++
	}
	if len(c.examples) < maxExamples {
		reason := result.reason.Error()
		if result.corrupt {
			reason = "corrupt under its own schema: " + reason
		}
		c.examples = append(c.examples, Example{record.Partition, record.Offset, reason})
	}
	return nil
}

func (r *Report) add(tallies []*tally) {
	seen := make(map[*Usage]bool)
	for _, t := range tallies {
		r.Records += sum(t.stretches)
		r.Tombstones += t.tombstones
		r.Unframed += t.unframed
		if r.Conditions != nil {
			r.Conditions.add(t.conditions)
		}
		for _, c := range t.counts {
			usage := c.writer.usage
			if !seen[usage] {
				seen[usage], r.Schemas = true, append(r.Schemas, usage)
			}
			usage.Records += sum(c.records)
			usage.Unreadable += sum(c.unreadable)
			usage.Corrupt += c.corrupt
			usage.Examples = append(usage.Examples, c.examples...)
			r.Unreadable += sum(c.unreadable)
		}
	}
	slices.SortFunc(r.Schemas, func(a, b *Usage) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.GUID, b.GUID)) })
	for _, usage := range r.Schemas {
		usage.Examples = firstExamples(usage.Examples)
	}
}

func firstExamples(examples []Example) []Example {
	slices.SortFunc(examples, func(a, b Example) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return examples[:min(len(examples), maxExamples)]
}

func sum(counts []int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}
