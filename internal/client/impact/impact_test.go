package impact

import (
	"encoding/binary"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
)

// world is a registry whose subject orders-value has an enum with the symbol A
// as version 1 and with A and B as version 2, and a topic of two partitions.
type world struct {
	*testing.T
	broker   string
	registry *remote.Client
	kafka    *kgo.Client
	versions []remote.Version
}

func enum(symbols string) string { return `{"type":"enum","name":"E","symbols":[` + symbols + `]}` }

func newWorld(t *testing.T) *world {
	server := registrytest.Start(t)
	w := &world{T: t, broker: server.Broker, registry: rt.Client(t, server.URL)}
	w.kafka = w.client()
	rt.Register(t, w.registry, remote.Version{Subject: "orders-value", Schema: enum(`"A"`)})
	rt.Register(t, w.registry, remote.Version{Subject: "orders-value", Schema: enum(`"A","B"`)})
	var err error
	w.versions, err = w.registry.Versions(t.Context(), "orders-value", false)
	rt.Must(t, err)
	_, err = kadm.NewClient(w.kafka).CreateTopic(t.Context(), 2, 1, nil, "orders")
	rt.Must(t, err)
	return w
}

func (w *world) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(w.broker), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	rt.Must(w, err)
	w.Cleanup(client.Close)
	return client
}

func (w *world) produce(client *kgo.Client, records ...*kgo.Record) {
	rt.Must(w, client.ProduceSync(w.Context(), records...).FirstErr())
}

func (w *world) scan(key bool, candidate string) *Report {
	options := Options{Registry: w.registry, Kafka: w.kafka, Topic: "orders", Subject: "orders-value", Key: key, Progress: rt.NoProgress}
	var err error
	if candidate != "" {
		options.Candidate, err = formats.Parse(schemas.Avro, schemas.Source{Text: candidate}, schemas.ParseOptions{})
		rt.Must(w, err)
	}
	report, err := Scan(w.Context(), options)
	rt.Must(w, err)
	return report
}

// The bodies of the symbols, and one that is neither.
const (
	symbolA  = 0
	symbolB  = 2
	noSymbol = 40
)

func framed(id int, body byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body)
}

func inHeader(v remote.Version, body byte) *kgo.Record {
	guid, _ := hex.DecodeString("01" + strings.ReplaceAll(v.GUID, "-", ""))
	return &kgo.Record{Value: []byte{body}, Headers: []kgo.RecordHeader{{Key: serde.ValueIDHeader, Value: guid}}}
}

func TestScanCountsEveryRecordOnce(t *testing.T) {
	w := newWorld(t)
	w.produce(w.kafka,
		&kgo.Record{Value: framed(2, symbolB), Key: framed(1, symbolA)},
		&kgo.Record{Value: framed(1, symbolA)},
		&kgo.Record{Value: framed(2, symbolA)},
		inHeader(w.versions[1], symbolB),
		&kgo.Record{Value: nil},
		&kgo.Record{Partition: 1, Value: []byte("plain text")},
		&kgo.Record{Partition: 1, Value: framed(1, noSymbol)},
		&kgo.Record{Partition: 1, Value: framed(77, symbolA)},
	)
	for group, at := range map[string][2]int64{"behind": {3, 3}, "done": {5, 3}} {
		var offsets kadm.Offsets
		offsets.AddOffset("orders", 0, at[0], -1)
		offsets.AddOffset("orders", 1, at[1], -1)
		rt.Must(t, kadm.NewClient(w.kafka).CommitAllOffsets(t.Context(), group, offsets))
	}

	report := w.scan(false, enum(`"A"`))
	if got, want := [4]int64{report.Records, report.Tombstones, report.Unframed, report.Unreadable}, [4]int64{8, 1, 1, 4}; got != want {
		t.Errorf("got the totals %v, want %v", got, want)
	}
	var counts [][4]int64
	for _, usage := range report.Schemas {
		counts = append(counts, [4]int64{int64(usage.ID), usage.Records, usage.Unreadable, usage.Corrupt})
	}
	if want := [][4]int64{{1, 2, 1, 1}, {2, 3, 2, 0}, {77, 1, 1, 0}}; !reflect.DeepEqual(counts, want) {
		t.Fatalf("got %v, want %v", counts, want)
	}
	if examples := report.Schemas[1].Examples; len(examples) != 2 || examples[1].Offset != 3 || !strings.Contains(examples[1].Reason, "B") {
		t.Errorf("got the examples %+v", examples)
	}
	want := []*Group{{Name: "behind", Unread: 2, Unreadable: 1, ByID: map[int]int64{2: 1}}, {Name: "done", ByID: map[int]int64{}}}
	if !reflect.DeepEqual(report.Groups, want) {
		t.Errorf("got the groups %+v (%s)", report.Groups, report.GroupsError)
	}
	if keys := w.scan(true, ""); keys.Tombstones != 7 || len(keys.Schemas) != 1 || keys.Schemas[0].Versions[0] != w.versions[0].Key() {
		t.Errorf("got %+v for the keys", keys)
	}
}

func TestScanEndsAmongTransactions(t *testing.T) {
	w := newWorld(t)
	begin := func(id string, records int) *kgo.Client {
		client := w.client(kgo.TransactionalID(id))
		rt.Must(t, client.BeginTransaction())
		for range records {
			w.produce(client, &kgo.Record{Value: framed(1, symbolA)})
		}
		return client
	}
	rt.Must(t, begin("committed", 2).EndTransaction(t.Context(), kgo.TryCommit))
	aborted := begin("aborted", 3)
	// The stable end now follows aborted records, and their marker lies beyond it.
	begin("open", 4)
	rt.Must(t, aborted.EndTransaction(t.Context(), kgo.TryAbort))
	if report := w.scan(false, ""); report.Records != 2 {
		t.Errorf("got %d records, want the 2 committed ones", report.Records)
	}
}

func TestDataThatOnlyLooksFramedIsBounded(t *testing.T) {
	w := newWorld(t)
	var records []*kgo.Record
	for id := range 3 * maxUnknown {
		records = append(records, &kgo.Record{Value: framed(1000+id, 0)})
	}
	w.produce(w.kafka, append(records, &kgo.Record{Value: framed(2, symbolA)})...)
	report := w.scan(false, "")
	if len(report.Schemas) != maxUnknown+1 || report.Unframed != 2*maxUnknown || report.Schemas[0].ID != 2 {
		t.Errorf("got %d schemas and %d unframed records", len(report.Schemas), report.Unframed)
	}
}
