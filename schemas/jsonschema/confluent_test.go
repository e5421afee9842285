package jsonschema_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/jsonschema"
)

// takes reports whether a schema takes a record by default, and with strict formats.
func takes(t *testing.T, text, record string) (byDefault, strictly bool) {
	t.Helper()
	schema, err := jsonschema.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	codec, _ := schema.Codec("")
	_, err = codec.AppendBody(nil, []byte(record), schemas.JSONOptions{StrictFormats: true})
	return codec.Validate([]byte(record)) == nil, err == nil
}

// everit 1.14.6 takes each lax string, against the specification, and refuses each bad one.
func TestFormatsAreNoStricterThanConfluents(t *testing.T) {
	for _, c := range []struct {
		draft            int
		format, lax, bad string
	}{
		{4, "date", "tomorrow", ""},
		{4, "uri", "a/b", `a\b`},
		{6, "uri", "//host/a", "a/b"},
		{6, "time", "noon", ""},
		{7, "uri", "http://a:b/", "//host/a"},
		{7, "iri", "no iri", ""},
		{7, "date-time", "2023-02-30T24:00:00Z", "2023-02-01 00:00:00Z"},
		{7, "date", "+10000-01-01", "2023-02-30"},
		{7, "time", "24:00:00Z", "25:00:00Z"},
		{7, "email", "é@bücher.de", "nobody"},
		{7, "hostname", "bücher.de", "a_b"},
		{7, "ipv6", "fe80::1%eth0/64", "1::2::3"},
		{7, "regex", `\p{InGreekExtended}`, "("},
		{7, "relative-json-pointer", "0/~", "/a"},
	} {
		text := fmt.Sprintf(`{"$schema":"http://json-schema.org/draft-0%d/schema#","format":%q}`, c.draft, c.format)
		if byDefault, strictly := takes(t, text, fmt.Sprintf("%q", c.lax)); !byDefault || strictly {
			t.Errorf("%+v: the lax string is taken by default: %t, strictly: %t", c, byDefault, strictly)
		}
		if byDefault, _ := takes(t, text, fmt.Sprintf("%q", c.bad)); c.bad != "" && byDefault {
			t.Errorf("%+v: the bad string is taken", c)
		}
	}
	const fault = "json-format-stricter-than-confluent"
	for record := range strings.Lines(fixture.Read(t, "faults", fault, "records.jsonl")) {
		if byDefault, strictly := takes(t, fixture.Read(t, "faults", fault, "schema.json"), record); !byDefault || strictly {
			t.Errorf("%s is taken by default: %t, strictly: %t", record, byDefault, strictly)
		}
	}
}

func TestUnknownAnchorMeansTheRoot(t *testing.T) {
	var request struct{ Schema string }
	if err := json.Unmarshal([]byte(fixture.Read(t, "faults", "json-unknown-anchor-refused", "request.json")), &request); err != nil {
		t.Fatal(err)
	}
	for record, want := range map[string]bool{`{"owner":{}}`: true, `{"owner":1}`: false} {
		if got, _ := takes(t, request.Schema, record); got != want {
			t.Errorf("%s is taken: %t", record, got)
		}
	}
	schema, _ := jsonschema.Format{}.Parse(schemas.Source{Text: request.Schema}, schemas.ParseOptions{})
	if warnings := schema.(schemas.Warner).Warnings(false); len(warnings) != 1 || warnings[0].Rule != "UNKNOWN_ANCHOR" {
		t.Errorf("got the warnings %v", warnings)
	}
	modern := `{"$schema":"https://json-schema.org/draft/2020-12/schema",` + request.Schema[1:]
	if _, err := (jsonschema.Format{}).Parse(schemas.Source{Text: modern}, schemas.ParseOptions{}); err == nil {
		t.Error("draft 2020-12 takes an unknown anchor")
	}
}

func TestIDBesideRefCountsOnlyFrom2019(t *testing.T) {
	const text = `{"$schema":%q,"$id":"http://x/a/","allOf":[{"$id":"http://x/b/","$ref":"t"}],
		"definitions":{"b":{"$id":"http://x/b/t","type":"string"}%s}}`
	const outer = `,"a":{"$id":"t","type":"number"}`
	for schema, want := range map[string]bool{
		fmt.Sprintf(text, "http://json-schema.org/draft-07/schema#", outer):      true,
		fmt.Sprintf(text, "https://json-schema.org/draft/2019-09/schema", outer): false,
		fmt.Sprintf(text, "http://json-schema.org/draft-07/schema#", ""):         false, // it resolves no other way
	} {
		if got, _ := takes(t, schema, "1"); got != want {
			t.Errorf("%s takes a number: %t", schema, got)
		}
	}
}
