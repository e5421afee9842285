package ui

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/topicscan"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/store"
)

// groupRow is where one consumer group stands in one topic.
type groupRow struct {
	Group, Topic string
	// Lag adds up the offsets that lie ahead in the Committed of the topic's Partitions.
	Lag                   int64
	Committed, Partitions int
}

func groupsPage(v *visit) (page, error) {
	if v.HideTopics {
		return page{}, errTopicsHidden
	}
	ctx, cancel := context.WithTimeout(v.Context(), kafkaTimeout)
	defer cancel()
	data := struct {
		Topic   string
		Rows    []groupRow
		Partial bool
	}{Topic: v.field("topic")}
	var err error
	data.Rows, data.Partial, err = v.groups(ctx, func(topic string) bool { return data.Topic == "" || topic == data.Topic })
	return page{template: "groups", Title: "Groups", Section: "groups", Data: data}, err
}

// groups lists the groups that the visitor may see, in the chosen topics that the
// visitor may read. partial says that Kafka did not answer about some.
func (v *visit) groups(ctx context.Context, chosen func(topic string) bool) (rows []groupRow, partial bool, err error) {
	client, err := v.Kafka()
	if err != nil {
		return nil, false, kafkaFailure(err)
	}
	positions, err := topicscan.ReadPositions(ctx, client)
	if err != nil && len(positions) == 0 {
		return nil, false, kafkaFailure(err)
	}
	partial = err != nil
	maps.DeleteFunc(positions, func(topic string, _ topicscan.Positions) bool { return !chosen(topic) || !v.listsTopic(topic) })
	if len(positions) == 0 {
		return nil, partial, nil
	}
	ends, err := kadm.NewClient(client).ListEndOffsets(topicscan.Uncached(ctx), slices.Collect(maps.Keys(positions))...)
	partial = partial || err != nil
	for topic, groups := range positions {
		for group, committed := range groups {
			row := groupRow{Group: group, Topic: topic, Partitions: len(ends[topic])}
			for partition, offset := range committed {
				if end, ok := ends.Lookup(topic, partition); ok && end.Err == nil {
					row.Lag += max(0, end.Offset-offset)
					row.Committed++
				}
			}
			if v.RequireGroup(registry.Read, group) == nil {
				rows = append(rows, row)
			}
		}
	}
	slices.SortFunc(rows, func(a, b groupRow) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic)) })
	return rows, partial, nil
}

// nodesPage shows everyone what /health/ready does. No route of the API names the
// other nodes, so only the top admin sees those.
func nodesPage(v *visit) (page, error) {
	data := struct {
		store.Status
		Nodes             []store.Node
		Bundled, NotAdmin bool
		NodesProblem      error
	}{Status: v.Store.Status(), Bundled: v.ElectionGroup == "", NotAdmin: !v.Allows(registry.Admin, subjectname.AllContexts)}
	p := page{template: "nodes", Title: "Nodes", Section: "nodes", Data: &data}
	if data.Bundled || data.NotAdmin {
		return p, nil
	}
	ctx, cancel := context.WithTimeout(v.Context(), kafkaTimeout)
	defer cancel()
	client, err := v.Kafka()
	if err == nil {
		data.Nodes, err = store.ListNodes(ctx, client, v.ElectionGroup)
	}
	data.NodesProblem = err
	return p, nil
}

func keysPage(v *visit) (page, error) {
	keys, err := v.Keys.Overview(v.Call)
	return page{template: "keys", Title: "Keys", Section: "keys", Data: keys}, err
}
