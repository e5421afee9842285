package topicscan

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Positions holds each group's committed offset in each partition of one topic.
type Positions map[string]map[int32]int64

// ReadPositions returns the positions of all consumer groups, by topic. It may
// return some groups along with an error about others.
func ReadPositions(ctx context.Context, client *kgo.Client) (map[string]Positions, error) {
	admin := kadm.NewClient(client)
	listed, err := admin.ListGroups(ctx)
	if err != nil {
		err = fmt.Errorf("listing consumer groups: %w", err)
	}
	found := make(map[string]Positions)
	for group, response := range admin.FetchManyOffsets(ctx, listed.Groups()...) {
		if response.Err != nil {
			err = fmt.Errorf("reading the offsets of group %q: %w", group, response.Err)
		}
		response.Fetched.Each(func(committed kadm.OffsetResponse) {
			if committed.Err != nil || committed.At < 0 {
				return
			}
			if found[committed.Topic] == nil {
				found[committed.Topic] = make(Positions)
			}
			positions := found[committed.Topic]
			if positions[group] == nil {
				positions[group] = make(map[int32]int64)
			}
			positions[group][committed.Partition] = committed.At
		})
	}
	return found, err
}
