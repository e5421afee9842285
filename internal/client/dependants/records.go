package dependants

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/topicscan"
)

// mention is the way in which a record's key or value names a schema.
type mention struct {
	records.Name
	key bool
}

// tally counts one partition's records by version. Its size is bounded by the
// number of versions that were asked about, whatever the records hold.
type tally struct {
	*scan
	topic string
	// meanings holds the versions that each mention has turned out to mean.
	meanings map[mention][]*Version
	found    map[*Version]*Topic
}

// read adds a topic's records to the report, even if it fails part of the way.
func (s *scan) read(ctx context.Context, topic *topicscan.Topic) error {
	if topic.Offsets() == 0 {
		return nil
	}
	var (
		tallies []*tally
		done    atomic.Int64
	)
	err := topic.Scan(ctx, func(topicscan.Partition) topicscan.Visitor {
		t := &tally{scan: s, topic: topic.Name, meanings: map[mention][]*Version{}, found: map[*Version]*Topic{}}
		tallies = append(tallies, t)
		return func(batch []*kgo.Record, passed int64) error {
			for _, record := range batch {
				t.count(ctx, record, true)
				t.count(ctx, record, false)
			}
			if s.UntilFirst && len(t.found) > 0 {
				return errFound
			}
			if s.Progress != nil {
				s.Progress("Reading "+topic.Name, done.Add(passed), topic.Offsets())
			}
			return nil
		}
	})
	for _, t := range tallies {
		for version, found := range t.found {
			version.add(found)
		}
	}
	return err
}

// add relies on topics being read one after another.
func (v *Version) add(found *Topic) {
	if len(v.Topics) == 0 || v.Topics[len(v.Topics)-1].Name != found.Name {
		v.Topics = append(v.Topics, found)
		return
	}
	same := v.Topics[len(v.Topics)-1]
	same.Records += found.Records
	maps.Copy(same.last, found.last)
}

func (t *tally) count(ctx context.Context, record *kgo.Record, key bool) {
	name, named := records.NameOf(record, key)
	if !named || len(t.wanted[name]) == 0 {
		return
	}
	m := mention{name, key}
	versions, known := t.meanings[m]
	if !known {
		versions = t.meaningOf(ctx, m)
		t.meanings[m] = versions
	}
	for _, v := range versions {
		found := t.found[v]
		if found == nil {
			found = &Topic{Name: t.topic, Partition: record.Partition, Offset: record.Offset, last: map[int32]int64{}}
			t.found[v] = found
		} else if found.last[record.Partition] == record.Offset {
			continue // The key and the value have the same schema.
		}
		found.Records++
		found.last[record.Partition] = record.Offset
	}
}

// fewSharers is how many subjects may share an ID before it counts as commonplace, as
// that of the key schema "string" does.
const fewSharers = 10

// holding is where a topic's own subject holds an ID. The zero value says nowhere.
type holding struct {
	context string
	sharers int
}

// meaningOf returns those of the wanted versions that a mention counts for. It leaves
// one out only if the topic has a subject of its own that serves the ID, and the ID is
// either commonplace or another context's. In any doubt, such as a registry that does
// not answer, the mention counts.
func (t *tally) meaningOf(ctx context.Context, m mention) []*Version {
	own := t.topic + "-" + records.Side(m.key)
	holdings := map[remote.ContextID]holding{}
	// holdingFrom looks for an ID as a consumer in that context would.
	holdingFrom := func(context string, id int) holding {
		asked := remote.ContextID{Context: context, ID: id}
		if _, known := holdings[asked]; !known {
			holdings[asked] = holding{}
			holders, _ := t.Registry.Holders(ctx, id, subjectname.Join(context, own))
			for _, holder := range holders {
				if context, name := subjectname.Split(holder.Subject); name == own {
					holdings[asked] = holding{context, len(holders)}
				}
			}
		}
		return holdings[asked]
	}
	return slices.DeleteFunc(slices.Clone(t.wanted[m.Name]), func(v *Version) bool {
		context, name := subjectname.Split(v.Subject)
		if name == own {
			return false
		}
		if beside := holdingFrom(context, v.ID); beside.context == context {
			return beside.sharers > fewSharers
		}
		// A GUID means the same schema in every context.
		return m.GUID == "" && holdingFrom(subjectname.DefaultContext, v.ID) != holding{}
	})
}
