package datum_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

func message(t testing.TB, format schemas.Type, text string) datum.Message {
	t.Helper()
	schema, err := formats.Parse(format, schemas.Source{Text: text}, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return datum.Messages(schema)[0]
}

func orders(t testing.TB) []datum.Message {
	return []datum.Message{
		message(t, schemas.Avro, fixture.Read(t, "bench", "order.avsc")),
		message(t, schemas.Protobuf, fixture.Read(t, "bench", "order.proto")),
		message(t, schemas.JSON, fixture.Read(t, "bench", "order.schema.json")),
	}
}

// edit changes every string that a selection reaches, and puts other values back.
func edit(m datum.Message, body []byte, selection *datum.Selection, change func(string) string) ([]byte, error) {
	return m.Rewrite(body, selection, func(leaf datum.Leaf, value any) (any, error) {
		if text, ok := value.(string); ok && leaf.Kind == datum.String {
			return change(text), nil
		}
		return value, nil
	})
}

func text(t *testing.T, m datum.Message, body []byte, err error) string {
	t.Helper()
	var value any
	if err == nil {
		value, err = m.Open(body)
	}
	if err == nil {
		body, err = datum.AppendJSON(nil, normal(t, value))
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

// normal decodes every part of a value, so that no text is passed through unread.
func normal(t *testing.T, value any) any {
	if items, ok := value.([]any); ok {
		for i := range items {
			items[i] = normal(t, items[i])
		}
	}
	entries, ok, err := datum.Entries(value)
	if err != nil {
		t.Fatal(err)
	}
	for i := range entries {
		entries[i].Value = normal(t, entries[i].Value)
	}
	if ok {
		return entries
	}
	return value
}

func TestRewritingAndEncodingKeepARecord(t *testing.T) {
	padding := strings.Repeat("é", 100)
	for _, m := range orders(t) {
		all, random := datum.Select(m.Type(), nil, nil), rand.New(rand.NewPCG(1, 2))
		for range 50 {
			body, err := m.Codec.Sample(random)
			want, before := text(t, m, body, err), bytes.Clone(body)
			padded, err := edit(m, body, all, func(s string) string { return s + padding })
			if got := text(t, m, padded, err); !strings.Contains(got, padding) || !bytes.Equal(body, before) {
				t.Fatalf("the rewrite gave %s, or changed its input", got)
			}
			restored, err := edit(m, padded, all, func(s string) string { return strings.TrimSuffix(s, padding) })
			if got := text(t, m, restored, err); got != want {
				t.Fatalf("two rewrites gave %s; want %s", got, want)
			}
			value, _ := m.Open(body)
			encoded, err := m.Encode(normal(t, value))
			if got := text(t, m, encoded, err); got != want {
				t.Fatalf("encoding gave %s; want %s", got, want)
			}
		}
	}
}

func TestRewriteOfUnusualBodies(t *testing.T) {
	const tag = `"confluent:tags":["T"]`
	for name, c := range map[string]struct {
		format             schemas.Type
		schema, body, want string
	}{
		"an Avro block with its size": {schemas.Avro, `{"type":"record","name":"R","fields":[{"name":"l",` + tag + `,"type":{"type":"array","items":"string"}}]}`,
			"\x01\x04\x02a\x00", "\x02\x04a!\x00"},
		"a tagged Avro record": {schemas.Avro, `{"type":"record","name":"R","fields":[{"name":"r",` + tag + `,"type":{"type":"record","name":"I","fields":[
			{"name":"plain","type":"string"},{"name":"union","type":["string"]}]}}]}`, "\x02a\x00\x02b", "\x04a!\x00\x02b"},
		"unknown, repeated and absent Protobuf fields": {schemas.Protobuf, `syntax = "proto3"; import "confluent/meta.proto";
			message R { string a = 1 [(confluent.field_meta).tags = "T"]; string b = 2 [(confluent.field_meta).tags = "T"]; }`,
			"\x48\x01\x12\x01x\x12\x01y", "\x0a\x01!\x12\x02y!\x48\x01"},
		"a repeated and an escaped JSON key": {schemas.JSON, `{"properties":{"a":{"type":"string",` + tag + `}}}`, `{"a":"x", "\u0061" : "y"}`, `{"a":"x!", "\u0061" : "y!"}`},
		"a JSON value of another type":       {schemas.JSON, `{"properties":{"a":{"type":"string",` + tag + `}}}`, `{"a":["secret"]}`, "does not have the type"},
		"a JSON Schema that never ends":      {schemas.JSON, `{"properties":{"a":{"$ref":"#/$defs/a",` + tag + `}},"$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"}]}}}`, `{"a":"x"}`, "without end"},
	} {
		t.Run(name, func(t *testing.T) {
			schema, err := formats.Parse(c.format, schemas.Source{Text: c.schema}, schemas.ParseOptions{Lenient: true})
			if err != nil {
				t.Fatal(err)
			}
			m := datum.Messages(schema)[0]
			got, err := edit(m, []byte(c.body), datum.Select(m.Type(), nil, []string{"T"}), func(s string) string { return s + "!" })
			if string(got) != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestTagPatterns(t *testing.T) {
	m := message(t, schemas.JSON, `{"properties":{"a":{"type":"string"},"next":{"$ref":"#"},"l":{"type":"array","items":{"$ref":"#"}}}}`)
	const body = `{"a":"1","next":{"a":"2","next":{"a":"3"}},"l":[{"a":"4"}]}`
	for pattern, want := range map[string]string{"$.a": "1", "$.*.a": "24", "**.a": "1234", "$.l*.?": "4", "$.next.**.*": "23", "$.l.a": "", "$.[": ""} {
		var got string
		metadata := &contract.Metadata{Tags: map[string][]string{pattern: {"T"}}}
		_, err := edit(m, []byte(body), datum.Select(m.Type(), metadata, []string{"T"}), func(s string) string { got += s; return s })
		if err != nil || got != want {
			t.Errorf("%s selects %q, %v; want %q", pattern, got, err, want)
		}
	}
}

// FuzzRecords checks that no body causes a panic, and that a rewritten one can be read.
func FuzzRecords(f *testing.F) {
	messages := orders(f)
	for i, m := range messages {
		body, _ := m.Codec.Sample(rand.New(rand.NewPCG(3, 4)))
		f.Add(uint8(i), body)
	}
	f.Fuzz(func(t *testing.T, which uint8, body []byte) {
		m := messages[int(which)%len(messages)]
		if value, err := m.Open(body); err == nil {
			_, _ = m.Encode(value)
		}
		rewritten, err := edit(m, body, datum.Select(m.Type(), nil, nil), func(s string) string { return s + s })
		if err != nil {
			return
		}
		if _, err := m.Open(rewritten); err != nil {
			t.Errorf("the rewritten body %x cannot be read: %v", rewritten, err)
		}
	})
}
