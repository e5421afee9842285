package recordjson_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
)

const (
	pointV1 = `{"type":"record","name":"Point","fields":[{"name":"x","type":"int"}]}`
	pointV2 = `{"type":"record","name":"Point","fields":[{"name":"x","type":"int"},{"name":"y","type":"int","default":0}]}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, options ...serde.ClientOption) (*serde.Client, records.Registry) {
	client := must(serde.NewClient(registrytest.Start(t).URL, options...))
	return client, serde.BindRegistry(client)
}

func write(t *testing.T, encoder *recordjson.Encoder, choice recordjson.Choice, text string) (*kgo.Record, error) {
	record := &kgo.Record{Topic: choice.Topic}
	target, err := encoder.Target(t.Context(), choice)
	if err == nil {
		err = target.Set(t.Context(), record, &recordjson.Input{Text: []byte(text)})
	}
	return record, err
}

func TestEachWayToChooseASchema(t *testing.T) {
	client, registry := start(t)
	for _, v := range [][2]string{{"other", `"string"`}, {"t-value", pointV1}, {"t-value", pointV2}, {"Point", pointV2}, {"gone", pointV1}, {"gone", pointV2}, {":.eu:t", pointV2}} {
		must(client.SR().CreateSchema(t.Context(), v[0], sr.Schema{Schema: v[1]}))
	}
	if err := client.SR().DeleteSchema(t.Context(), "gone", 1, sr.SoftDelete); err != nil {
		t.Fatal(err)
	}
	encoder := recordjson.NewEncoder(registry, binding.Settings{}, recordjson.WriterOptions{})
	for _, c := range []struct {
		choice recordjson.Choice
		want   string
		kind   error
	}{
		{recordjson.Choice{}, "t-value 3 2", nil},
		{recordjson.Choice{Version: 1}, "t-value 2 1", nil},
		{recordjson.Choice{ID: 2}, "t-value 2 1", nil},
		{recordjson.Choice{ID: 3, Strategy: "RecordNameStrategy"}, "Point 3 1", nil},
		{recordjson.Choice{ID: 1, Subject: ":.eu:t"}, ":.eu:t 1 1", nil},
		{recordjson.Choice{Schema: pointV1, Type: schemas.Avro, NoRegister: true}, "t-value 2 1", nil},
		{recordjson.Choice{Schema: pointV1, Type: schemas.Avro, Strategy: "TopicRecordNameStrategy"}, "t-Point 2 1", nil},
		{recordjson.Choice{Schema: pointV2, Type: schemas.Avro, Key: true, NoRegister: true}, "", records.ErrNotFound},
		{recordjson.Choice{ID: 1}, "", records.ErrNotInSubject},
		{recordjson.Choice{ID: 2, Subject: "gone"}, "", records.ErrNotInSubject},
		{recordjson.Choice{Version: 1, Subject: "gone"}, "", records.ErrNotFound},
		{recordjson.Choice{ID: 2, Type: schemas.JSON}, "", records.ErrIncompatible},
	} {
		c.choice.Topic = "t"
		target, err := encoder.Target(t.Context(), c.choice)
		got := ""
		if err == nil {
			got = fmt.Sprint(target.Subject(), " ", target.Schema().ID, " ", target.Schema().Version)
		}
		if got != c.want || !errors.Is(err, c.kind) {
			t.Errorf("%+v gave %q, %v", c.choice, got, err)
		}
	}
}

func TestManyCallersShareAnEncoderAndADecoder(t *testing.T) {
	_, registry := start(t, serde.CacheSize(2))
	encoder := recordjson.NewEncoder(registry, binding.Settings{}, recordjson.WriterOptions{})
	decoder := must(recordjson.NewDecoder(registry, binding.Settings{}, recordjson.Options{}))
	choices := []recordjson.Choice{
		{Topic: "a", Type: schemas.Avro, Schema: pointV1},
		{Topic: "j", Type: schemas.JSON, Schema: `{"type":"object"}`},
		{Topic: "p", Type: schemas.Protobuf, Schema: `syntax = "proto3"; message Point { int32 x = 1; }`},
	}
	var callers sync.WaitGroup
	for i := range 30 {
		callers.Go(func() {
			text := fmt.Sprintf(`{"x":%d}`, i)
			record, err := write(t, encoder, choices[i%len(choices)], text)
			got, readErr := decoder.AppendJSON(t.Context(), nil, record)
			if err != nil || readErr != nil || string(got) != text {
				t.Errorf("%s came back as %s: %v, %v", text, got, err, readErr)
			}
		})
	}
	callers.Wait()
}

func TestNull(t *testing.T) {
	_, registry := start(t)
	for i, c := range []struct {
		choice          recordjson.Choice
		keep, tombstone bool
	}{
		{recordjson.Choice{Type: schemas.Avro, Schema: `["null","int"]`}, false, true},
		{recordjson.Choice{Type: schemas.Avro, Schema: `["null","int"]`}, true, false},
		{recordjson.Choice{Type: schemas.Avro, Schema: pointV1}, true, true},
		{recordjson.Choice{Type: schemas.JSON, Schema: `{"type":"object"}`}, true, true},
		{recordjson.Choice{Type: schemas.JSON, Schema: `{"type":"null"}`}, true, false},
		{recordjson.Choice{Type: schemas.Protobuf, Schema: `syntax = "proto3"; message M {}`}, true, true},
	} {
		c.choice.Topic = fmt.Sprint(i)
		record, err := write(t, recordjson.NewEncoder(registry, binding.Settings{}, recordjson.WriterOptions{KeepNull: c.keep}), c.choice, "null")
		if err != nil || (record.Value == nil) != c.tombstone {
			t.Errorf("%+v wrote %q, %v", c, record.Value, err)
		}
	}
}

func TestWindowedKeys(t *testing.T) {
	_, registry := start(t)
	encoder := recordjson.NewEncoder(registry, binding.Settings{}, recordjson.WriterOptions{})
	decoder := must(recordjson.NewDecoder(registry, binding.Settings{Key: true}, recordjson.Options{}))
	const time = "\x00\x00\x01\x9b\x76\xda\xa8\x00"
	for schemaType, schema := range map[schemas.Type]string{
		schemas.Avro: pointV1, schemas.JSON: `{"type":"object"}`, schemas.Protobuf: `syntax = "proto3"; message Point { int32 x = 1; }`,
	} {
		record, err := write(t, encoder, recordjson.Choice{Topic: string(schemaType), Key: true, Type: schemaType, Schema: schema}, `{"x":7}`)
		if err != nil {
			t.Fatal(err)
		}
		key := string(record.Key)
		for times := range 3 {
			record.Key = []byte(key + strings.Repeat(time, times))
			if got, err := decoder.AppendJSON(t.Context(), nil, record); err != nil || string(got) != `{"x":7}` {
				t.Errorf("%s with %d times: %s, %v", schemaType, times, got, err)
			}
		}
		record.Key = []byte(key + "\xffgarbage")
		if got, err := decoder.AppendJSON(t.Context(), nil, record); schemaType != schemas.Avro && !errors.Is(err, records.ErrBadRecord) {
			t.Errorf("%s with garbage: %s, %v", schemaType, got, err)
		}
	}
}
