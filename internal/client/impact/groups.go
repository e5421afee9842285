package impact

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/topicscan"
)

// Group is what lies ahead of one consumer group.
type Group struct {
	Name string `json:"name"`
	// Unread counts records from its committed offsets on, and Unreadable those
	// of them that the candidate fails on.
	Unread     int64 `json:"unread"`
	Unreadable int64 `json:"unreadable"`
	// ByID counts the unread records of each schema ID.
	ByID map[int]int64 `json:"unreadById"`
}

// positions are those of the groups in the topic.
type positions topicscan.Positions

// readPositions may return some groups along with an error about others.
func readPositions(ctx context.Context, client *kgo.Client, topic string) (positions, error) {
	byTopic, err := topicscan.ReadPositions(ctx, client)
	return positions(byTopic[topic]), err
}

// marks returns the distinct committed offsets in a partition, ascending.
func (p positions) marks(partition int32) []int64 {
	var marks []int64
	for _, offsets := range p {
		if offset, ok := offsets[partition]; ok {
			marks = append(marks, offset)
		}
	}
	slices.Sort(marks)
	return slices.Compact(marks)
}

// groups counts a partition in which a group has committed nothing as wholly unread.
func (p positions) groups(tallies []*tally) []*Group {
	var groups []*Group
	for _, name := range slices.Sorted(maps.Keys(p)) {
		group := &Group{Name: name, ByID: make(map[int]int64)}
		for _, t := range tallies {
			first := 0
			if offset, ok := p[name][t.partition]; ok {
				first = slices.Index(t.marks, offset) + 1
			}
			group.Unread += sum(t.stretches[first:])
			for _, c := range t.counts {
				if unread := sum(c.records[first:]); unread > 0 {
					group.ByID[c.writer.usage.ID] += unread
					group.Unreadable += sum(c.unreadable[first:])
				}
			}
		}
		groups = append(groups, group)
	}
	return groups
}
