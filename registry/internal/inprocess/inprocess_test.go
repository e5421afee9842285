package inprocess_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/inprocess"
	"github.com/kanon/kanon/schemas"
)

// instantLog applies what is appended, and keeps nothing.
type instantLog struct {
	registry *registry.Registry
	next     int64
}

func (*instantLog) Lead(context.Context) error    { return nil }
func (*instantLog) CatchUp(context.Context) error { return nil }
func (*instantLog) MaxAppendBytes() int           { return 1 << 20 }

func (l *instantLog) Append(_ context.Context, _ int64, appended []registry.Record) error {
	for i := range appended {
		appended[i].Offset = l.next
		l.next++
	}
	l.registry.Apply(appended)
	return nil
}

func TestTheRecordPathRunsOnTheRegistryOfThisProcess(t *testing.T) {
	r := registry.New(registry.Options{})
	r.Start(&instantLog{registry: r})
	defer r.Stop()
	local := inprocess.Registry(r.For(nil))
	encoder := recordjson.NewEncoder(local, binding.Settings{Cluster: "-"}, recordjson.WriterOptions{})
	const (
		v1 = `{"type":"record","name":"P","fields":[{"name":"x","type":"int"}]}`
		v2 = `{"type":"record","name":"P","fields":[{"name":"x","type":"int"},{"name":"y","type":"int","default":9}]}`
	)
	record := &kgo.Record{Topic: "t"}
	for _, c := range []struct {
		choice recordjson.Choice
		want   string
		kind   error
	}{
		{recordjson.Choice{Schema: v1, NoRegister: true}, "", records.ErrNotFound},
		{recordjson.Choice{Schema: v1}, "t-value 1 1", nil},
		{recordjson.Choice{Schema: v2}, "t-value 2 2", nil},
		{recordjson.Choice{Schema: `"int"`}, "", records.ErrIncompatible},
		{recordjson.Choice{Schema: v2, Subject: "other"}, "other 2 1", nil},
		{recordjson.Choice{ID: 1, Subject: "other"}, "", records.ErrNotInSubject},
		{recordjson.Choice{}, "t-value 2 2", nil},
		{recordjson.Choice{Version: 1}, "t-value 1 1", nil},
	} {
		c.choice.Topic, c.choice.Type = "t", schemas.Avro
		target, err := encoder.Target(t.Context(), c.choice)
		got := ""
		if err == nil {
			got = fmt.Sprint(target.Subject(), " ", target.Schema().ID, " ", target.Schema().Version)
			err = target.Set(t.Context(), record, &recordjson.Input{Text: []byte(`{"x":1}`)})
		}
		if got != c.want || !errors.Is(err, c.kind) {
			t.Errorf("%+v gave %q, %v", c.choice, got, err)
		}
	}

	decoder, err := recordjson.NewDecoder(local, binding.Settings{Choice: binding.Latest}, recordjson.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if text, err := decoder.AppendJSON(t.Context(), nil, record); err != nil || string(text) != `{"x":1,"y":9}` {
		t.Errorf("read %s, %v", text, err)
	}
}

func TestAGUIDIsFoundInTheContextThatTheSubjectMeans(t *testing.T) {
	r := registry.New(registry.Options{})
	r.Start(&instantLog{registry: r})
	defer r.Stop()
	var guid registry.GUID
	for _, subject := range []string{":.eu:orders", ":.us:another", ":.us:refunds", "payments"} {
		v, err := r.For(nil).Register(t.Context(), registry.Registration{Request: registry.Request{Subject: subject, Definition: registry.Definition{Text: `"int"`}}})
		if err != nil {
			t.Fatal(err)
		}
		guid = v.GUID
	}
	for name, target := range map[string]string{"outward": `":.eu:orders"`, ":.us:homeward": `":.:payments"`} {
		if _, err := r.For(nil).UpdateConfig(t.Context(), name, map[string]json.RawMessage{"alias": []byte(target)}); err != nil {
			t.Fatal(err)
		}
	}
	for hint, want := range map[string]string{
		"outward": ":.eu:orders", ":.us:homeward": "payments",
		"": "payments", "payments": "payments", "unknown": "payments", "orders": ":.eu:orders", "refunds": ":.us:refunds",
		":.us:": ":.us:another", ":.us:refunds": ":.us:refunds", ":.us:orders": ":.us:another", ":.asia:": "payments",
	} {
		found, err := inprocess.Registry(r.For(nil)).SchemaOf(t.Context(), records.Name{GUID: guid.String()}, hint)
		if err != nil || found.Subject != want {
			t.Errorf("with the hint %q, got %v and %v, want the subject %q", hint, found, err, want)
		}
	}
}
