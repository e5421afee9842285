package avro_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

func TestConnectTimesAreReadable(t *testing.T) {
	for _, c := range []struct{ kind, name, plain, readable string }{
		{"int", "io.debezium.time.Date", "20454", `"2026-01-01"`},
		{"int", "org.apache.kafka.connect.data.Time", "61500", `"00:01:01.5"`},
		{"long", "io.debezium.time.NanoTime", "1", `"00:00:00.000000001"`},
		{"long", "io.debezium.time.MicroTimestamp", "1767225600000001", `"2026-01-01T00:00:00.000001"`},
		{"long", "org.apache.kafka.connect.data.Timestamp", "1767225600000", `"2026-01-01T00:00:00Z"`},
		{"long", "io.debezium.time.Date", "5", "5"},
		{"int", "io.debezium.time.Year", "2026", "2026"},
	} {
		text := fmt.Sprintf(`["null",{"type":%q,"connect.version":1,"connect.name":%q}]`, c.kind, c.name)
		schema, err := avro.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})
		if err != nil {
			t.Fatal(err)
		}
		codec, _ := schema.Codec("")
		body, _ := codec.AppendBody(nil, []byte(c.plain), schemas.JSONOptions{})
		plain, _ := codec.AppendJSON(nil, body, schemas.JSONOptions{})
		readable, _ := codec.AppendJSON(nil, body, schemas.JSONOptions{Readable: true})
		again, err := codec.AppendBody(nil, readable, schemas.JSONOptions{Readable: true})
		if string(plain) != c.plain || string(readable) != c.readable || err != nil || !bytes.Equal(again, body) {
			t.Errorf("%s: printed %s and %s, which gave %x, %v", c.name, plain, readable, again, err)
		}
	}
}

func TestUnknownMembersAreDroppedOnlyBesideAllFields(t *testing.T) {
	schema, err := avro.Format{}.Parse(schemas.Source{Text: `{"type":"record","name":"R","fields":[
		{"name":"a","type":"int"},{"name":"b","type":["null","R"],"default":null}]}`}, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	codec, _ := schema.Codec("")
	for text, taken := range map[string]bool{
		`{"x":0,"a":1,"b":null}`:                   true,
		`{"a":1,"b":{"R":{"a":2,"b":null,"x":0}}}`: true,
		`{"a":1,"x":0}`:                            false,
		`{"a":1,"b":{"a":2,"b":null,"x":0}}`:       false,
	} {
		_, usual := codec.AppendBody(nil, []byte(text), schemas.JSONOptions{})
		if _, err := codec.AppendBody(nil, []byte(text), schemas.JSONOptions{DropUnknownFields: true}); (err == nil) != taken || usual == nil {
			t.Errorf("%s gave %v, and without the option %v", text, err, usual)
		}
	}
}
