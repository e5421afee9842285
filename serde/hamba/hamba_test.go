package hamba_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	avro "github.com/hamba/avro/v2"

	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/hamba"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newClient(t *testing.T) *serde.Client { return must(serde.NewClient(registrytest.Start(t).URL)) }

// node has the Schema method that avrogen writes.
type node struct {
	ID   int   `avro:"id"`
	Next *node `avro:"next"`
}

const nodeSchema = `{"type":"record","name":"Node","fields":[{"name":"id","type":"int"},{"name":"next","type":["null","Node"]}]}`

func (*node) Schema() avro.Schema {
	return must(avro.ParseWithCache(nodeSchema, "", &avro.SchemaCache{}))
}

func TestEvolvedRecursiveRecordWithOwnConfig(t *testing.T) {
	type evolved struct {
		Key  int64    `json:"key"`
		Tag  []byte   `json:"tag"`
		Mark [1]byte  `json:"mark"`
		Next *evolved `json:"next"`
	}
	client := newClient(t)
	frame := must(must(hamba.NewSerializer[node](client)).Serialize(t.Context(), "nodes", &node{1, &node{ID: 2}}))
	if want := []byte{0, 0, 0, 0, 1, 2, 2, 4, 0}; !bytes.Equal(frame, want) {
		t.Errorf("got the frame %x, want %x", frame, want)
	}
	schema := must(avro.ParseWithCache(`{"type":"record","name":"Node","fields":[{"name":"next","type":["null","Node"]},
		{"name":"key","type":"long","aliases":["id"]},{"name":"tag","type":"bytes","default":"\u00ff"},
		{"name":"mark","type":{"type":"fixed","name":"Mark","size":1},"default":"a"}]}`, "", &avro.SchemaCache{}))
	deserializer := must(hamba.NewDeserializer[evolved](client, hamba.Schema(schema), hamba.Config(avro.Config{TagKey: "json"}.Freeze())))
	want := &evolved{1, []byte{0xff}, [1]byte{'a'}, &evolved{2, []byte{0xff}, [1]byte{'a'}, nil}}
	if got := must(deserializer.Deserialize(t.Context(), "nodes", frame)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestGenericValuesAndTopLevelBytes(t *testing.T) {
	client := newClient(t)
	deserializer := must(hamba.NewDeserializer[any](client))
	for _, c := range []struct {
		topic, schema string
		value         any
		body          []byte
	}{
		{"raw", `"bytes"`, []byte("abc"), []byte("abc")},
		{"lists", `{"type":"array","items":"int"}`, []any{1, 2}, []byte{4, 2, 4, 0}},
		{"rows", `{"type":"record","name":"R","fields":[{"name":"f","type":["null","string"],"default":"x"}]}`, map[string]any{"f": nil}, []byte{0}},
	} {
		frame := must(must(hamba.NewSerializer[any](client, serde.Schema(c.schema))).Serialize(t.Context(), c.topic, &c.value))
		if got := *must(deserializer.Deserialize(t.Context(), c.topic, frame)); !bytes.Equal(frame[5:], c.body) || !reflect.DeepEqual(got, c.value) {
			t.Errorf("%s: got the body %x and the value %#v", c.schema, frame[5:], got)
		}
	}
}

func TestInputsThatCrashHambaAreBadRecords(t *testing.T) {
	const (
		huge  = "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"
		nulls = `{"type":"array","items":"null"}`
	)
	client := newClient(t)
	holding := func(kind string) string {
		return `{"type":"record","name":"R","fields":[{"name":"f","type":` + kind + `}]}`
	}
	generic, skipping := must(hamba.NewDeserializer[any](client)), must(hamba.NewDeserializer[struct{}](client))
	for topic, c := range map[string][2]string{
		"count":     {holding(nulls), huge + "\x00"},
		"map":       {holding(`{"type":"map","values":"null"}`), huge},
		"string":    {holding(`"string"`), huge},
		"nested":    {holding(`{"type":"array","items":` + nulls + `}`), "\x80\x04" + strings.Repeat("\xa0\x9c\x01\x00", 256) + "\x00"},
		"list":      {nodeSchema, strings.Repeat("\x00\x02", 1<<20) + "\x00\x00"},
		"itself":    {holding(`"R"`), ""},
		"truncated": {holding(`"double"`), "\x00"},
		"int":       {holding(`"int"`), "\x80\x80\x80\x80\x10"},
	} {
		if err := must(hamba.NewSerializer[any](client, serde.Schema(c[0]))).Prepare(t.Context(), topic); err != nil {
			t.Fatal(err)
		}
		id := must(client.SchemaByVersion(t.Context(), topic+"-value", serde.Latest)).ID
		frame := slices.Concat([]byte{0, 0, 0, 0, byte(id)}, []byte(c[1]))
		_, err := generic.Deserialize(t.Context(), topic, frame)
		if _, skipped := skipping.Deserialize(t.Context(), topic, frame); !errors.Is(err, serde.ErrBadRecord) || !errors.Is(skipped, serde.ErrBadRecord) {
			t.Errorf("%s: got %.200v and %.200v", topic, err, skipped)
		}
	}
}

func TestTrailingBytesAndOtherEvents(t *testing.T) {
	client := newClient(t)
	other := strings.ReplaceAll(nodeSchema, "Node", "Other")
	if err := must(hamba.NewSerializer[any](client, serde.Schema("["+nodeSchema+","+other+"]"))).Prepare(t.Context(), "events"); err != nil {
		t.Fatal(err)
	}
	deserializer := must(hamba.NewDeserializer[node](client, hamba.RefuseTrailing()))
	for body, want := range map[string]string{"\x00\x02\x00": "", "\x00\x02\x00\x00": "follow the end", "\x02\x02\x00": "Other, not a Node"} {
		_, err := deserializer.Deserialize(t.Context(), "events", []byte("\x00\x00\x00\x00\x01"+body))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%x: got %v, want %q", body, err, want)
		}
	}
}
