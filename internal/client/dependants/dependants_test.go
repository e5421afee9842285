package dependants_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas/contract"
)

var ample = dependants.Budget{Records: 1000, Time: time.Minute}

type world struct {
	*testing.T
	broker   string
	registry *remote.Client
	kafka    *kgo.Client
}

func newWorld(t *testing.T) *world {
	server := registrytest.Start(t)
	w := &world{T: t, broker: server.Broker, registry: rt.Client(t, server.URL)}
	w.kafka = w.client(kgo.AllowAutoTopicCreation())
	return w
}

func (w *world) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(w.broker))...)
	rt.Must(w, err)
	w.Cleanup(client.Close)
	return client
}

// register adds an enum of that name to a subject.
func (w *world) register(subject, name string) remote.Version {
	return w.add(remote.Version{Subject: subject, Schema: fmt.Sprintf(`{"type":"enum","name":%q,"symbols":["A"]}`, name)})
}

func (w *world) add(v remote.Version) remote.Version {
	rt.Register(w.T, w.registry, v)
	v, err := w.registry.Version(w.Context(), remote.Key{Subject: v.Subject, Version: remote.Latest})
	rt.Must(w, err)
	return v
}

func (w *world) produce(records ...*kgo.Record) {
	rt.Must(w, w.kafka.ProduceSync(w.Context(), records...).FirstErr())
}

func framed(v remote.Version) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(v.ID)), 0)
}

func TestGuardLooksInEveryTopic(t *testing.T) {
	w := newWorld(t)
	retried, named, keyed := w.register("retried-value", "Retried"), w.register("shop.Order", "Order"), w.register("keyed-value", "Keyed")
	inHeader, pending, idle := w.register("header-value", "Header"), w.register("pending-value", "Pending"), w.register("idle-value", "Idle")
	shared, sharer := w.register("shared-value", "Shared"), w.register("sharer-value", "Shared")
	// These have the IDs 1 and 2 in their context, like retried and named in theirs.
	european, lookalike := w.register(":.eu:european-value", "European"), w.register(":.eu:lookalike-value", "Lookalike")
	w.register(":.eu:abroad-value", "Abroad")
	part := w.register("part", "Part")
	whole := w.add(remote.Version{Subject: "whole", Schema: `["null","Part"]`, References: []contract.Reference{{Name: "Part", Subject: "part", Version: 1}}})
	rt.Must(t, w.registry.DeleteVersion(t.Context(), whole.Key(), false))
	guid, _ := hex.DecodeString("01" + strings.ReplaceAll(inHeader.GUID, "-", ""))
	w.produce(
		&kgo.Record{Topic: "retried-retry", Value: framed(retried)},
		&kgo.Record{Topic: "lookalike", Value: framed(lookalike)},
		&kgo.Record{Topic: "events", Value: []byte("plain")},
		&kgo.Record{Topic: "events", Value: framed(named)},
		&kgo.Record{Topic: "events", Key: framed(keyed)},
		&kgo.Record{Topic: "events", Value: []byte{0}, Headers: []kgo.RecordHeader{{Key: records.ValueIDHeader, Value: guid}}},
		&kgo.Record{Topic: "sharer", Value: framed(sharer)},
	)
	open := w.client(kgo.TransactionalID("open"), kgo.AllowAutoTopicCreation())
	rt.Must(t, open.BeginTransaction())
	rt.Must(t, open.ProduceSync(t.Context(), &kgo.Record{Topic: "later", Value: framed(pending)}).FirstErr())
	stranger := rt.Client(t, registrytest.Start(t).URL)

	for name, c := range map[string]struct {
		guard    dependants.Guard
		versions []remote.Version
		want     string
	}{
		"a retry topic":               {versions: []remote.Version{retried}, want: `still in topic "retried-retry" (partition 0, offset 0)`},
		"a record-name strategy":      {versions: []remote.Version{named}, want: `still in topic "events" (partition 0, offset 1)`},
		"a key":                       {versions: []remote.Version{keyed}, want: "offset 2"},
		"a GUID in a header":          {versions: []remote.Version{inHeader}, want: "offset 3"},
		"an open transaction":         {versions: []remote.Version{pending}, want: `"later"`},
		"no record":                   {versions: []remote.Version{idle}},
		"an ID that is shared":        {versions: []remote.Version{shared}, want: `"sharer"`},
		"a context's own topic":       {versions: []remote.Version{lookalike}, want: `"lookalike"`},
		"a topic of no known context": {versions: []remote.Version{european}, want: `"retried-retry"`},
		"a soft-deleted referrer":     {versions: []remote.Version{part}, want: `"whole" version 1 refers to`},
		"a referrer that goes too":    {versions: []remote.Version{part, whole}},
		"a mistyped topic":            {versions: []remote.Version{idle}, guard: dependants.Guard{Topics: []string{"evnets"}}, want: "cannot be checked"},
		"a cluster by default":        {versions: []remote.Version{idle}, guard: dependants.Guard{Registry: stranger}, want: "--bootstrap-server"},
		"no topic on a stranger":      {versions: []remote.Version{idle}, guard: dependants.Guard{Registry: stranger, ClusterNamed: true}, want: "cannot be checked"},
		"a stranger with a topic":     {versions: []remote.Version{idle}, guard: dependants.Guard{Registry: stranger, ClusterNamed: true, Topics: []string{"events"}}},
	} {
		c.guard.Kafka, c.guard.Budget = w.client(), ample
		if c.guard.Registry == nil {
			c.guard.Registry = w.registry
		}
		report, err := c.guard.Unused(t.Context(), c.versions)
		if err == nil && len(report.Gaps) > 0 || (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v and %+v, want %q", name, err, report, c.want)
		}
	}

	for i := range 10 {
		w.register(fmt.Sprint("sharer-", i), "Shared")
	}
	report, err := dependants.Search{Registry: w.registry, Kafka: w.kafka, Budget: ample}.Find(t.Context(), []remote.Version{named, shared, sharer})
	rt.Must(t, err)
	if topics := report.Versions[0].Topics; len(topics) != 1 || topics[0].Name != "events" {
		t.Errorf("got %+v, want only the topic events: the same number in lookalike is another context's", topics)
	}
	if len(report.Versions[1].Topics) != 0 || len(report.Versions[2].Topics) != 1 {
		t.Errorf("got %+v and %+v, want a commonplace ID under the topic's own subject alone", report.Versions[1], report.Versions[2])
	}
}

func TestWhatWasNotReadIsNamed(t *testing.T) {
	w := newWorld(t)
	v := w.register("orders-value", "Order")
	w.produce(&kgo.Record{Topic: "large", Value: framed(v)}, &kgo.Record{Topic: "secret", Value: framed(v)}, &kgo.Record{Topic: "small", Value: framed(v)})
	for range 9 {
		w.produce(&kgo.Record{Topic: "large", Value: []byte("plain")})
	}
	search := dependants.Search{
		Registry: w.registry, Kafka: w.kafka, Ignored: []string{"_*"}, Budget: dependants.Budget{Records: 6, Time: time.Minute},
		MayReadTopic: func(topic string) bool { return topic != "secret" },
	}
	report, err := search.Find(t.Context(), []remote.Version{v})
	rt.Must(t, err)
	want := []dependants.Gap{
		{Cause: dependants.NoRights, Topic: "", Text: "1 topic that you may not read"},
		{Cause: dependants.BudgetSpent, Topic: "large", Text: `topic "large": only the newest 5 of its 10 offsets fit the budget of 6 records`},
	}
	if topics := report.Versions[0].Topics; !reflect.DeepEqual(report.Gaps, want) || report.TopicsRead != 1 || len(topics) != 1 || topics[0].Name != "small" {
		t.Errorf("got %+v with the topics %+v", report, topics)
	}

	search.Budget.Time = time.Nanosecond
	report, err = search.Find(t.Context(), []remote.Version{v})
	if err != nil || report.TopicsRead != 0 || len(report.Gaps) == 0 {
		t.Errorf("got %+v, %v without any time", report, err)
	}
}

func TestGroupsThatHaveYetToRead(t *testing.T) {
	w := newWorld(t)
	old, current := w.register("orders-value", "Order"), w.register("other", "Other")
	w.produce(&kgo.Record{Topic: "orders", Key: framed(old), Value: framed(old)}, &kgo.Record{Topic: "orders", Value: framed(current)})
	for group, at := range map[string]int64{"new": 0, "behind": 1, "done": 2, "hidden": 0} {
		var offsets kadm.Offsets
		offsets.AddOffset("orders", 0, at, -1)
		rt.Must(t, kadm.NewClient(w.kafka).CommitAllOffsets(t.Context(), group, offsets))
	}
	search := dependants.Search{Registry: w.registry, Kafka: w.kafka, Budget: ample, Groups: true, MaySeeGroup: func(group string) bool { return group != "hidden" }}
	report, err := search.Find(t.Context(), []remote.Version{old, current})
	rt.Must(t, err)
	for i, want := range [][]string{{"new"}, {"behind", "new"}} {
		if topic := report.Versions[i].Topics[0]; topic.Records != 1 || !reflect.DeepEqual(topic.Groups, want) {
			t.Errorf("got %+v, want one record that %v have yet to read", topic, want)
		}
	}
	if len(report.Gaps) != 1 || report.Gaps[0].Text != "1 consumer group that you may not read" {
		t.Errorf("got the gaps %+v", report.Gaps)
	}
}

// A server keeps one Kafka client for all its searches.
func TestASecondSearchSeesWhatIsNewSinceTheFirst(t *testing.T) {
	w := newWorld(t)
	v := w.register("orders-value", "Order")
	w.produce(&kgo.Record{Topic: "grown", Value: []byte("plain")})
	search := dependants.Search{Registry: w.registry, Kafka: w.client(kgo.MetadataMinAge(time.Minute)), Budget: ample}
	holders := func() (names []string) {
		report, err := search.Find(t.Context(), []remote.Version{v})
		rt.Must(t, err)
		for _, topic := range report.Versions[0].Topics {
			names = append(names, topic.Name)
		}
		return names
	}
	if got := holders(); got != nil {
		t.Fatalf("the version is found in %v before any record has it", got)
	}

	_, err := kadm.NewClient(w.kafka).UpdatePartitions(t.Context(), 2, "grown")
	rt.Must(t, err)
	w.kafka = w.client(kgo.AllowAutoTopicCreation(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	w.produce(&kgo.Record{Topic: "grown", Partition: 1, Value: framed(v)}, &kgo.Record{Topic: "new", Value: framed(v)})
	if got := holders(); !reflect.DeepEqual(got, []string{"grown", "new"}) {
		t.Errorf("the version is found in %v, want the new partition of grown and the topic new", got)
	}
}
