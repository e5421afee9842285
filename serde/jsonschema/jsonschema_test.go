package jsonschema_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/jsonschema"
)

type Opened struct {
	Account string `json:"account"`
}

type Closed struct {
	Account string `json:"account"`
	Reason  string `json:"reason"`
}

func newClient(t *testing.T) *serde.Client { return must(serde.NewClient(registrytest.Start(t).URL)) }

func write[T any](t *testing.T, client *serde.Client, topic string, value T, options ...serde.Option) ([]byte, error) {
	return must(jsonschema.NewSerializer[T](client, options...)).Serialize(t.Context(), topic, &value)
}

func read[T any](t *testing.T, client *serde.Client, topic string, data []byte, options ...serde.Option) (*T, error) {
	return must(jsonschema.NewDeserializer[T](client, options...)).Deserialize(t.Context(), topic, data)
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q marked as %q", err, text, kind)
	}
}

func TestValidationAndSettings(t *testing.T) {
	client := newClient(t)
	schema := serde.Schema(`{"properties":{"account":{"minLength":3}}}`)
	_, err := write(t, client, "t", Opened{"<"}, schema)
	wantError(t, err, serde.ErrBadRecord, "field account: length must be >= 3")
	invalid := must(write(t, client, "t", Opened{"<"}, schema, jsonschema.SkipValidation()))
	if string(invalid) != "\x00\x00\x00\x00\x01"+`{"account":"<"}` {
		t.Errorf("wrote %q", invalid)
	}
	_, err = read[Opened](t, client, "t", invalid)
	wantError(t, err, serde.ErrBadRecord, "field account: length must be >= 3")
	if got := must(read[Opened](t, client, "t", invalid, jsonschema.SkipValidation())); got.Account != "<" {
		t.Errorf("read %v", got)
	}
	for end := range invalid {
		_, err = read[Opened](t, client, "t", invalid[:end], jsonschema.SkipValidation())
		wantError(t, err, serde.ErrBadRecord, "")
	}

	wider := must(write(t, client, "t", Closed{"abc", "moved"}, schema))
	_, err = read[Opened](t, client, "t", wider)
	wantError(t, err, serde.ErrBadRecord, "field reason: the Go type jsonschema_test.Opened has no such field")
	if got := must(read[Opened](t, client, "t", wider, jsonschema.AllowUnknownProperties())); got.Account != "abc" {
		t.Errorf("read %v", got)
	}

	_, err = write(t, client, "t", map[string][]Position{"trip": {{}, {Longitude: math.NaN()}}}, schema)
	wantError(t, err, serde.ErrBadRecord, "field trip[1].longitude: NaN cannot be written")
}

func TestReuseAndTombstones(t *testing.T) {
	client := newClient(t)
	data := must(write(t, client, "t", Position{Latitude: 1}))
	into := Position{Driver: new("earlier")}
	if err := must(jsonschema.NewDeserializer[Position](client)).DeserializeInto(t.Context(), "t", data, &into); err != nil || into != (Position{Latitude: 1}) {
		t.Errorf("got %v, %v", into, err)
	}
	if must(must(jsonschema.NewSerializer[Position](client)).Serialize(t.Context(), "t", nil)) != nil || must(read[Position](t, client, "t", nil)) != nil {
		t.Error("a tombstone did not stay nil")
	}
}

func TestUseLatest(t *testing.T) {
	client := newClient(t)
	must(write(t, client, "t", Closed{"a", "moved"}))
	_, err := write(t, client, "t", Opened{"a"}, serde.UseLatest())
	wantError(t, err, serde.ErrIncompatible, "#/properties/reason")
	_, err = write(t, client, "t", Opened{"a"}, serde.UseLatest(), serde.SkipCompatibilityCheck())
	wantError(t, err, serde.ErrBadRecord, "field reason: is required")

	data := must(write(t, client, "t", json.RawMessage(`{"account": "a", "reason": "b"}`), serde.UseLatest()))
	if got := must(read[map[string]any](t, client, "t", data, serde.UseLatest())); fmt.Sprint(*got) != "map[account:a reason:b]" {
		t.Errorf("read %v", *got)
	}
	if _, err := jsonschema.NewSerializer[map[string]any](client); err == nil {
		t.Error("a type without a schema was taken for registration")
	}
}

func TestEventTypes(t *testing.T) {
	client := newClient(t)
	byName := serde.Strategy(serde.RecordName)
	events := must(serde.NewEvents(
		must(jsonschema.NewDeserializer[Closed](client, byName)), must(jsonschema.NewDeserializer[Opened](client, byName)),
	))
	opened, closed := Opened{"a"}, Closed{"a", "moved"}
	check := func(want any, data []byte) {
		t.Helper()
		if got, err := events.Deserialize(t.Context(), "accounts", data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, %v, want %#v", got, err, want)
		}
	}
	check(&opened, must(write(t, client, "accounts", opened, byName)))
	check(&closed, must(write(t, client, "accounts", closed, byName)))

	union := serde.Schema(`{"oneOf":[{"$ref":"opened.json"},{"$ref":"closed.json"}]}`,
		serde.Reference{Name: "opened.json", Subject: "Opened"}, serde.Reference{Name: "closed.json", Subject: "Closed"})
	check(&opened, must(write(t, client, "accounts", opened, union)))
	check(&closed, must(write(t, client, "accounts", closed, union)))

	data := must(write(t, client, "accounts", closed, union))
	_, err := events.Deserialize(t.Context(), "accounts", data[:len(data)-1])
	wantError(t, err, serde.ErrBadRecord, "not JSON")
	_, err = must(serde.NewEvents(must(jsonschema.NewDeserializer[Opened](client)))).Deserialize(t.Context(), "accounts", data)
	wantError(t, err, serde.ErrUnknownEvent, "no event type reads")

	_, err = events.Deserialize(t.Context(), "accounts", must(write(t, client, "accounts", Position{}, byName)))
	wantError(t, err, serde.ErrUnknownEvent, "Position")
}
