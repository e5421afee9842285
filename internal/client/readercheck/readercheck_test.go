package readercheck

import (
	"testing"

	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/format/hazard"
	"github.com/kanon/kanon/schemas"
)

func TestOnlyReadersThatBreakAreNamed(t *testing.T) {
	record := func(fields string) string { return `{"type":"record","name":"Order","fields":[` + fields + `]}` }
	proto := func(body string) string { return `syntax = "proto3"; ` + body }
	const id, total = `{"name":"id","type":"int"}`, `{"name":"total","type":"int"}`
	for _, c := range []struct {
		name           string
		format         schemas.Type
		reader, writer string
		breaks         bool
	}{
		{"a field that it needs", schemas.Avro, record(id + "," + total), record(id), true},
		{"a field that it ignores", schemas.Avro, record(id), record(id + "," + total), false},
		{"a field with its own default", schemas.Avro, record(id + `,{"name":"total","type":"int","default":0}`), record(id), false},
		{"a wider number", schemas.Avro, record(id), record(`{"name":"id","type":"long"}`), true},
		{"a new symbol", schemas.Avro, `{"type":"enum","name":"E","symbols":["A"]}`, `{"type":"enum","name":"E","symbols":["A","B"]}`, true},
		{"a new symbol and a default", schemas.Avro, `{"type":"enum","name":"E","symbols":["A"],"default":"A"}`, `{"type":"enum","name":"E","symbols":["A","B"]}`, false},
		{"a number that is cut short", schemas.Protobuf, proto(`message M { int32 n = 1; }`), proto(`message M { int64 n = 1; }`), true},
		{"another wire type", schemas.Protobuf, proto(`message M { int32 n = 1; }`), proto(`message M { string n = 1; }`), true},
		{"a new field", schemas.Protobuf, proto(`message M { int32 n = 1; }`), proto(`message M { int32 n = 1; string s = 2; }`), false},
		{"a new field of a new message", schemas.Protobuf, proto(`message M { int32 n = 1; }`), proto(`message M { int32 n = 1; P p = 2; } message P { int32 x = 1; }`), false},
		{"a removed field", schemas.Protobuf, proto(`message M { int32 n = 1; string s = 2; }`), proto(`message M { int32 n = 1; }`), false},
		{"a property no longer required", schemas.JSON, `{"type":"object","required":["a"]}`, `{"type":"object"}`, true},
		{"a new property", schemas.JSON, `{"type":"object"}`, `{"type":"object","properties":{"a":{"type":"string"}}}`, false},
	} {
		writer, err := formats.Parse(c.format, schemas.Source{Text: c.writer}, schemas.ParseOptions{})
		if err != nil {
			t.Fatal(c.name, err)
		}
		findings := Find(hazard.Change{
			New: hazard.Version{Schema: writer}, Readers: []hazard.Reader{{Name: "billing", Type: c.format, Source: schemas.Source{Text: c.reader}}},
		})
		shown := len(findings) == 1 && findings[0].Rule == RuleBreaks && findings[0].Reader == "billing" && findings[0].Example != nil &&
			findings[0].Fix == "Leave this change out, or upgrade billing first and declare its new schema."
		if c.breaks && !shown || !c.breaks && len(findings) > 0 {
			t.Errorf("%s: got %+v", c.name, findings)
		}
	}
}
