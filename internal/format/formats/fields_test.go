package formats_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// table writes each field as path!=default(branch)"doc", where ! marks a required one.
func table(fields []schemas.Field) string {
	var rows []string
	for _, f := range fields {
		row := f.Path
		if f.Required {
			row += "!"
		}
		if f.Default != "" {
			row += "=" + f.Default
		}
		if f.Branch != "" {
			row += "(" + f.Branch + ")"
		}
		if f.Doc != "" {
			row += fmt.Sprintf("%q", f.Doc)
		}
		rows = append(rows, row)
	}
	return strings.Join(rows, " ")
}

func TestFieldsSayWhatTheTextSays(t *testing.T) {
	const point = `{"type":"record","name":"P","fields":[{"name":"x","type":"int","default":0}]}`
	for _, c := range []struct {
		schemaType schemas.Type
		text, want string
	}{
		{schemas.Avro, `{"type":"record","name":"R","fields":[{"name":"a","type":` + point + `},{"name":"b","type":["null","P"]},{"name":"c","type":["P","R"]}]}`,
			"a! a.x=0 b! b.x=0 c! c.x=0(P)"},
		{schemas.Protobuf, `syntax = "proto3"; import "confluent/meta.proto";
			message R { P a = 1 [(confluent.field_meta) = {doc: "From"}]; P b = 2 [(confluent.field_meta).doc = "To"]; R r = 3; } message P { int32 x = 1; }`,
			`R.a"From" R.a.x R.b"To" R.b.x R.r P.x`},
		{schemas.JSON, `{"properties":{"a":{"$ref":"#/$defs/P"},"b":{"oneOf":[{"type":"null"},{"$ref":"#/$defs/P"}]},"r":{"$ref":"#"}},
			"$defs":{"P":{"properties":{"x":{"$ref":"#/$defs/X"}}},"X":{"allOf":[{"default":1,"description":"East"}]}}}`,
			`a a.x=1"East" b b.x=1"East" r`},
		{schemas.JSON, `{"allOf":[{"$ref":"#/$defs/E"},{"required":["id"],"properties":{"id":{"default":1},"child":{"allOf":[{"$ref":"#/$defs/E"}]}}}],
			"$defs":{"E":{"properties":{"id":{}}}}}`,
			"id!=1 child child.id"},
		{schemas.JSON, `{"required":["k"],"oneOf":[{"title":"Card","required":["n"],"properties":{"k":{},"n":{}}},{"$ref":"#/$defs/Bank"},{"properties":{"n":{}}}],
			"$defs":{"Bank":{"allOf":[{"$ref":"#"}],"properties":{"n":{}}}}}`,
			"k!(oneOf: Card) n!(oneOf: Card) n(oneOf: Bank) n(oneOf: 3)"},
	} {
		if got := table(parse(t, c.schemaType, c.text).Fields()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

// Each of 40 types uses the one before it twice, and a last field follows them.
func TestFieldsOfDoublingTypesAreBounded(t *testing.T) {
	avro, proto, definitions := `{"type":"record","name":"T0","fields":[]}`, `message T0 {}`, `"T0":{}`
	for i := 1; i <= 40; i++ {
		avro = fmt.Sprintf(`{"type":"record","name":"T%d","fields":[{"name":"a","type":%s},{"name":"b","type":"T%d"}]}`, i, avro, i-1)
		proto += fmt.Sprintf(`message T%d { optional T%d a = 1; optional T%[2]d b = 2; }`, i, i-1)
		definitions += fmt.Sprintf(`,"T%d":{"properties":{"a":{"$ref":"#/$defs/T%d"},"b":{"$ref":"#/$defs/T%[2]d"}}}`, i, i-1)
	}
	for schemaType, text := range map[schemas.Type]string{
		schemas.Avro:     `{"type":"record","name":"R","fields":[{"name":"t","type":` + avro + `},{"name":"last","type":"int"}]}`,
		schemas.Protobuf: `message R { optional T40 t = 1; optional int32 last = 2; ` + proto + `}`,
		schemas.JSON:     `{"properties":{"t":{"$ref":"#/$defs/T40"},"last":{}},"$defs":{` + definitions + `}}`,
	} {
		fields := parse(t, schemaType, text).Fields()
		if len(fields) > 21_000 || fields[len(fields)-1].Path != "last" {
			t.Errorf("%s: %d fields, ending in %s", schemaType, len(fields), fields[len(fields)-1].Path)
		}
	}
}

// A finding in a text on one line, once relocated, is where it would be in the indented text.
func TestFindingsKeepTheirPlaceInAnotherLayout(t *testing.T) {
	for _, c := range []struct {
		schemaType schemas.Type
		text, line string
	}{
		{schemas.Avro, `{"type":"record","name":"R","doc":"é","fields":[{"name":"a","type":"int"},{"name":"b","type":"TYPE"}]}`, `"type": "boolean"`},
		{schemas.JSON, `{"title":"é","properties":{"a":{},"b":{"items":{"type":"TYPE"}}}}`, `"items": {`},
	} {
		format, _ := formats.For(c.schemaType)
		old := []compat.Version{{Schema: parse(t, c.schemaType, strings.Replace(c.text, "TYPE", "string", 1))}}
		stored := strings.Replace(c.text, "TYPE", "boolean", 1)
		var shown bytes.Buffer
		if err := json.Indent(&shown, []byte(stored), "", "  "); err != nil {
			t.Fatal(err)
		}
		var places []schemas.Position
		for _, text := range []string{stored, shown.String()} {
			report, err := compat.Explain(format, parse(t, c.schemaType, text), old, compat.Options{})
			if err != nil || len(report.Findings) == 0 {
				t.Fatalf("%s: %+v, %v", text, report, err)
			}
			places = append(places, report.Findings[0].Position)
		}
		got := jsontree.Relocator(stored, shown.String())(places[0])
		if got != places[1] || !strings.Contains(strings.Split(shown.String(), "\n")[got.Line-1], c.line) {
			t.Errorf("%s: got %v, want %v", c.schemaType, got, places[1])
		}
	}
}
