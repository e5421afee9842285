package avro_test

import (
	"errors"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/testkit/testtypes"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
)

const (
	userV1 = `{"type":"record","name":"shop.User","fields":[{"name":"name","type":"string"},{"name":"age","type":"int"}]}`
	userV2 = `{"type":"record","name":"shop.User","fields":[{"name":"tier","type":"string","default":"free"},
		{"name":"age","type":"long"},{"name":"name","type":"string"}]}`
	visitV1 = `{"type":"record","name":"shop.Visit","fields":[{"name":"name","type":"string"}]}`
)

type (
	user struct {
		Name string `avro:"name"`
		Age  int    `avro:"age"`
	}
	visit struct {
		Name string `avro:"name"`
	}
	object = map[string]any
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T) *serde.Client {
	t.Parallel()
	return must(serde.NewClient(registrytest.Start(t).URL))
}

func register(t *testing.T, client *serde.Client, subject, text string, references ...sr.SchemaReference) {
	must(client.SR().CreateSchema(t.Context(), subject, sr.Schema{Schema: text, References: references}))
}

func write[T any](t *testing.T, client *serde.Client, value T, options ...serde.Option) ([]byte, error) {
	return must(avro.NewSerializer[T](client, options...)).Serialize(t.Context(), "t", &value)
}

func read[T any](t *testing.T, client *serde.Client, data []byte, options ...serde.Option) (*T, error) {
	return must(avro.NewDeserializer[T](client, options...)).Deserialize(t.Context(), "t", data)
}

func reads[T any](t *testing.T, client *serde.Client, data []byte, want T, options ...serde.Option) {
	t.Helper()
	if got, err := read[T](t, client, data, options...); err != nil || !reflect.DeepEqual(*got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q of the kind %q", err, text, kind)
	}
}

func TestModesReadEachOther(t *testing.T) {
	client := start(t)
	data := must(write(t, client, user{"Ada", 36}, serde.Schema(userV1)))
	if want := "\x00\x00\x00\x00\x01\x06Ada\x48"; string(data) != want {
		t.Fatalf("got %q, want %q", data, want)
	}
	reads(t, client, data, user{"Ada", 36})
	reads(t, client, data, visit{"Ada"})
	reads(t, client, data, object{"name": "Ada", "age": 36})
	reads[any](t, client, data, object{"name": "Ada", "age": int64(36), "tier": "free"}, serde.Schema(userV2))
	reads[any](t, client, data, &user{"Ada", 36}, avro.Type[*user]("shop.User"))
	if generic := must(write(t, client, object{"name": "Ada", "age": 36}, serde.Schema(userV1))); string(generic) != string(data) {
		t.Errorf("the generic value gives %q, want %q", generic, data)
	}
}

func TestGeneratedTypes(t *testing.T) {
	client := start(t)
	event := testtypes.Event{Cause: testtypes.EventCause{BFunc: &testtypes.BFunc{}}}
	data := must(write(t, client, event))
	reads(t, client, data, event)
	reads(t, client, data, object{"cause": object{"b.func": object{}}})

	older := `{"type":"record","name":"Event","fields":[{"name":"gone","type":"int"},{"name":"cause","type":"null"}]}`
	reads(t, client, must(write(t, client, object{"gone": 1, "cause": nil}, serde.Schema(older), serde.ForKey())), testtypes.Event{})
}

func TestDerivedSchemaIsRegistered(t *testing.T) {
	client := start(t)
	must(write(t, client, user{"Ada", 36}, serde.Strategy(serde.RecordName)))
	want := `{"type":"record","name":"user","fields":[{"name":"name","type":"string"},{"name":"age","type":"long"}]}`
	if got := must(client.SchemaByVersion(t.Context(), "user", 1)).Source.Text; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPrimitivesAndTombstones(t *testing.T) {
	client := start(t)
	data := must(write(t, client, []byte("raw")))
	if string(data[5:]) != "raw" {
		t.Errorf("top-level bytes are framed as %q", data)
	}
	reads(t, client, data, []byte("raw"))
	reads(t, client, must(write(t, client, "key", serde.ForKey())), "key", serde.ForKey())
	if data, err := must(avro.NewSerializer[user](client)).Serialize(t.Context(), "t", nil); data != nil || err != nil {
		t.Errorf("nil gives %q, %v", data, err)
	}
	if value, err := read[user](t, client, nil); value != nil || err != nil {
		t.Errorf("a tombstone gives %v, %v", value, err)
	}
}

func TestUseLatest(t *testing.T) {
	client := start(t)
	old := must(write(t, client, user{"Ada", 36}, serde.Schema(userV1)))
	register(t, client, "t-value", userV2)
	want := object{"name": "Ada", "age": int64(36), "tier": "free"}
	reads(t, client, old, want, serde.UseLatest())
	reads(t, client, must(write(t, client, user{"Ada", 36}, serde.UseLatest())), want)
	reads(t, client, must(write(t, client, user{"Ada", 36}, serde.UseLatest(), serde.Schema(userV1))), want)

	_, err := write(t, client, visit{}, serde.UseLatest())
	wantError(t, err, serde.ErrIncompatible, "field age: Go type avro_test.visit has no such field")
	floating := serde.Schema(strings.Replace(userV1, `"int"`, `"double"`, 1))
	_, err = write(t, client, user{}, serde.UseLatest(), floating)
	wantError(t, err, serde.ErrIncompatible, "cannot read what the local schema writes")
}

func TestEventTypesInAUnionOfReferences(t *testing.T) {
	client := start(t)
	register(t, client, "user", userV1)
	register(t, client, "visit", visitV1)
	register(t, client, "t-value", `["shop.User","shop.Visit"]`,
		sr.SchemaReference{Name: "shop.User", Subject: "user", Version: 1},
		sr.SchemaReference{Name: "shop.Visit", Subject: "visit", Version: 1})
	events := must(serde.NewEvents(
		must(avro.NewDeserializer[visit](client, serde.Named("shop.Visit"))),
		must(avro.NewDeserializer[user](client, serde.Schema(userV2)))))
	for _, c := range []struct {
		data []byte
		want any
	}{
		{must(write(t, client, user{"Ada", 36}, serde.UseLatest(), serde.Schema(userV1))), &user{"Ada", 36}},
		{must(write(t, client, visit{"home"}, serde.UseLatest(), serde.Named("shop.Visit"))), &visit{"home"}},
		{must(write(t, client, visit{"cart"}, serde.Schema(visitV1), serde.Strategy(serde.TopicRecordName))), &visit{"cart"}},
	} {
		if got, err := events.Deserialize(t.Context(), "t", c.data); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("got %#v, %v; want %#v", got, err, c.want)
		}
	}

	data := must(write(t, client, user{"Ada", 36}, serde.UseLatest(), serde.Schema(userV1)))
	_, err := events.Deserialize(t.Context(), "t", data[:len(data)-1])
	if wantError(t, err, serde.ErrBadRecord, "field age: the record ends too early"); errors.Is(err, serde.ErrUnknownEvent) {
		t.Error("a damaged record passes for one of an unknown type")
	}
	type refund struct{ Total int }
	for _, lone := range []serde.EventType{
		must(avro.NewDeserializer[visit](client, serde.Named("shop.Visit"))), must(avro.NewDeserializer[refund](client)),
	} {
		_, err = must(serde.NewEvents(lone)).Deserialize(t.Context(), "t", data)
		wantError(t, err, serde.ErrUnknownEvent, "no event type reads")
	}
}

func TestDeserializeIntoReplacesTheValue(t *testing.T) {
	type row struct {
		Tags []string
		Note *string
	}
	client, want := start(t), row{Tags: []string{"a"}}
	deserializer, data := must(avro.NewDeserializer[row](client)), must(write(t, client, want))
	earlier := row{[]string{"kept"}, new("old")}
	first, second := earlier, earlier
	err := errors.Join(deserializer.DeserializeInto(t.Context(), "t", data, &first),
		deserializer.DeserializeRecordInto(t.Context(), &kgo.Record{Topic: "t", Value: data}, &second))
	if err != nil || !reflect.DeepEqual(first, want) || !reflect.DeepEqual(second, want) || earlier.Tags[0] != "kept" {
		t.Errorf("got %v, %v, %v, and the earlier value is %v", first, second, err, earlier)
	}
}

func TestNullableRecord(t *testing.T) {
	client, schema := start(t), serde.Schema(`["null",`+userV1+`]`)
	reads(t, client, must(write(t, client, user{"Ada", 36}, schema)), user{"Ada", 36}, schema)
}

func TestSmallRecordAfterALargeOneHoldsLittleMemory(t *testing.T) {
	serializer := must(avro.NewSerializer[visit](start(t)))
	must(serializer.Serialize(t.Context(), "t", &visit{strings.Repeat("x", 1<<19)}))
	if data := must(serializer.Serialize(t.Context(), "t", &visit{"a"})); string(data[5:]) != "\x02a" || cap(data) > 64 {
		t.Errorf("got %q with room for %d bytes", data, cap(data))
	}
}

func TestSchemaWithReferences(t *testing.T) {
	client := start(t)
	type team struct{ Lead user }
	register(t, client, "user", userV1)
	schema := serde.Schema(`{"type":"record","name":"Team","fields":[{"name":"Lead","type":"shop.User"}]}`,
		serde.Reference{Name: "shop.User", Subject: "user", Version: 1})
	reads(t, client, must(write(t, client, team{user{"Ada", 36}}, schema)), team{user{"Ada", 36}})
}

func TestErrors(t *testing.T) {
	client := start(t)
	_, err := write(t, client, user{Age: 1 << 40}, serde.Schema(userV1))
	wantError(t, err, serde.ErrBadRecord, "does not fit")
	if fault, ok := errors.AsType[*schemas.RecordError](err); !ok || fault.Path != "age" {
		t.Errorf("%v does not lead to the field", err)
	}
	data := must(write(t, client, user{"Ada", 36}, serde.Schema(userV1)))
	_, err = read[user](t, client, data[:len(data)-1])
	wantError(t, err, serde.ErrBadRecord, "field age: the record ends too early")
	reads(t, client, append(data, 0), user{"Ada", 36})
	_, err = read[user](t, client, append(data, 0), avro.RefuseTrailing())
	wantError(t, err, serde.ErrBadRecord, "follow the record")
	_, err = read[testtypes.Event](t, client, data)
	wantError(t, err, serde.ErrIncompatible, `"cause"`)
	if _, err := avro.NewSerializer[visit](client, serde.Schema(userV1)); err == nil {
		t.Error("a type that lacks a field got a serializer")
	}
}

func TestGenericValuesFromManyGoroutines(t *testing.T) {
	client := start(t)
	serializer, deserializer := must(avro.NewSerializer[object](client, serde.Schema(userV1))), must(avro.NewDeserializer[user](client))
	var group sync.WaitGroup
	for _, age := range []any{7, int8(7), int64(7), uint16(7), 7.0, new(7)} {
		group.Go(func() {
			data := must(serializer.Serialize(t.Context(), "t", &object{"name": "Ada", "age": age}))
			if got := must(deserializer.Deserialize(t.Context(), "t", data)); got.Age != 7 {
				t.Errorf("the age %#v came back as %d", age, got.Age)
			}
		})
	}
	group.Wait()
}

func TestImportsNoServerAndNoOtherFormat(t *testing.T) {
	for _, path := range strings.Fields(string(must(exec.Command("go", "list", "-deps", ".").Output()))) {
		for _, unwanted := range []string{"kanon/registry", "kanon/broker", "protobuf", "jsonschema", "hamba"} {
			if strings.Contains(path, unwanted) {
				t.Errorf("the package imports %s", path)
			}
		}
	}
}

func TestOnlyBorrowInputSharesMemory(t *testing.T) {
	// Allocations cannot be counted in a parallel test.
	client, ctx := must(serde.NewClient(registrytest.Start(t).URL)), t.Context()
	tree := testtypes.Tree{Label: "root", Children: []testtypes.Tree{{Label: "leaf"}}}
	record := &kgo.Record{Topic: "t"}
	must(0, must(avro.NewSerializer[testtypes.Tree](client, serde.IDInHeader())).SerializeRecord(ctx, record, &tree))
	plain, borrower := must(avro.NewDeserializer[testtypes.Tree](client)), must(avro.NewDeserializer[testtypes.Tree](client, avro.BorrowInput()))

	var copied, borrowed testtypes.Tree
	must(0, plain.DeserializeRecordInto(ctx, record, &copied))
	earlier := copied
	must(0, plain.DeserializeRecordInto(ctx, record, &copied))
	if &earlier.Children[0] == &copied.Children[0] {
		t.Error("without the option, a value shares memory with the one before")
	}
	if count := testing.AllocsPerRun(100, func() { must(0, borrower.DeserializeRecordInto(ctx, record, &borrowed)) }); count != 0 {
		t.Errorf("with the option, a record takes %v allocations", count)
	}
	record.Value[1] = 'b'
	if copied.Label != "root" || borrowed.Label != "boot" {
		t.Errorf("after a change of the input, the copy is %q and the borrowed string %q", copied.Label, borrowed.Label)
	}
}
