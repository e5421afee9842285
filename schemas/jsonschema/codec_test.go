package jsonschema_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kanon/kanon/schemas"
)

// validate returns the error's text, or "".
func validate(schema schemas.Schema, record string) string {
	codec, _ := schema.Codec("")
	if err := codec.Validate([]byte(record)); err != nil {
		return err.Error()
	}
	return ""
}

func TestValidation(t *testing.T) {
	const events = `{"oneOf":[{"type":"null"},{"properties":{"kind":{"const":"a"},"n":{"type":"string"}},"type":"object"},
		{"properties":{"kind":{"const":"b"},"n":{"minimum":1},"m":{"minimum":1}},"type":"object"}]}`
	for _, c := range []struct{ schema, valid, invalid, want string }{
		{`{"properties":{"l":{"items":{"required":["sku"]}}}}`, `{"l":[{"sku":1}]}`, `{"l":[{"sku":1},{}]}`, "field l[1].sku: is required but missing"},
		{`{"properties":{"a":{}},"additionalProperties":false}`, `{"\u0061":1}`, `{"z":1,"b/~ c":2}`, `field ["b/~ c"]: is not allowed by the schema`},
		{`{"properties":{"0":{"enum":["a",1]}}}`, `{"0":1.0}`, `{"0":"b"}`, `field 0: must be one of "a",1`},
		{events, `{"kind":"a"}`, `{"kind":"b","n":0,"m":0}`, "field m: must be >= 1"},
		{events, `null`, `1`, "matches none of the alternatives in oneOf"},
		{events, `{"kind":"b"}`, `{}`, "matches more than one alternative"},
		{`{"properties":{"a":{"type":"null"}}}`, `{"a":1,"a":null}`, `{"a":null,"a":1}`, "field a: expected null"},
		{`{"type":"integer","maximum":9007199254740992}`, `9007199254740992.0`, `9007199254740993`, "must be <="},
		{`{"multipleOf":0.01}`, `19.99`, `19.991`, "not multipleOf"},
		{`{"maxLength":1}`, `"\ud83d\ude00"`, `"éé"`, "length must be <= 1"},
		{`{"format":"date"}`, `"2026-02-28"`, `"2026-02-30"`, `"2026-02-30" is not a valid date`},
		{`{` + draft2020 + `"format":"date","type":"string"}`, `"soon"`, `1`, "expected string"},
		{`{` + draft4 + `"minimum":1,"exclusiveMinimum":true,"const":5}`, `2`, `1`, "must be > 1"},
		{`{"$ref":"#/definitions/a","type":"null","definitions":{"a":{"type":"string"},"unused":{"type":7}}}`, `""`, `null`, "expected string"},
		{`{"$schema":"https://example.com/custom","items":[{"type":"null"}],"additionalItems":false}`, `[null]`, `[null,1]`, "field [1]: is not allowed"},

		// What a meta-schema would refuse.
		{`{"properties":{"a":{"enum":[]},"b":{"oneOf":[]}},"required":[]}`, `{}`, `{"b":1}`, "field b: is not allowed"},
		{`{"required":["a","a"],"enum":[{"a":1},{"a":1},"s"],"minLength":-1,"maxLength":-1}`, `{"a":1}`, `"s"`, "length must be <="},
		{`{"maximum":1e999999999,"minimum":1e-999999999}`, `1e1000`, `0`, "must be >="},

		// Java's patterns.
		{`{"pattern":"^(?=.*\\d)(\\w)\\1.{0,2000}$"}`, `"aa1"`, `"ab1"`, "does not match the pattern"},
		{`{"pattern":"^\\u00e9\\p{Alpha}\\p{IsGreek}\\Q.*\\E\\h\\uD83D\\uDE00$"}`, `"éaλ.* 😀"`, `"éaλab 😀"`, "does not match"},
		{`{"pattern":"^[a-z&&[^x]]+[0[1]]$"}`, `"ab1"`, `"ax1"`, "does not match"},
		{`{"pattern":"^(ab)*+(c|ab)$"}`, `"abc"`, `"abab"`, "does not match"},
		{`{"patternProperties":{"^(?!x)":{"type":"null"}},"additionalProperties":{"type":"string"}}`, `{"a":null,"x":""}`, `{"":1}`, `field [""]: expected null`},

		// References.
		{`{"items":{"$ref":"#a"},"definitions":{"x":{"$id":"#a","type":"null"}}}`, `[null]`, `[1]`, "field [0]: expected null"},
		{`{"$ref":"#/definitions/a~1b%20c","definitions":{"a/b c":{"type":"null"}}}`, `null`, `1`, "expected null"},
		{`{"properties":{"s":{"$ref":"http://json-schema.org/draft-07/schema#"}}}`, `{"s":{"type":"null"}}`, `{"s":{"minLength":"1"}}`, "field s.minLength: expected integer"},
		{`{` + draft2020 + `"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":false}`, `{"a":1}`, `{"b":1}`, "field b: is not allowed"},
		{`{` + draft2020 + `"$ref":"list","$defs":{"i":{"$dynamicAnchor":"item","type":"null"},
			"list":{"$id":"list","items":{"$dynamicRef":"#item"},"$defs":{"i":{"$dynamicAnchor":"item"}}}}}`, `[null]`, `[1]`, "field [0]: expected null"},
		{`{` + draft2019 + `"$recursiveAnchor":true,"$ref":"tree","maxItems":1,
			"$defs":{"t":{"$id":"tree","$recursiveAnchor":true,"items":{"$recursiveRef":"#"}}}}`, `[[1]]`, `[[1,2]]`, "field [0]: maximum 1 items"},

		// Malformed records and limits.
		{`true`, " [1] \r\n", `[1] 2`, "the record is not JSON: invalid character '2' after top-level value at byte 5"},
		{`true`, `"é"`, "\"\xff\"", "not valid UTF-8"},
		{`true`, `0`, ``, "the record is not JSON"},
		{`{"minimum":0}`, `1e-1000`, `1e99999999999`, "its exponent that of ±1000"},
		{`{"items":{"$ref":"#"}}`, nested(1000), nested(1001), "nests deeper than the limit of 1000"},
		{`{"properties":{"a":{"$ref":"#/properties/a"}}}`, `{}`, `{"a":1}`, "refers to itself without end"},
		{`{"anyOf":[{"items":{"$ref":"#"},"minItems":2},{"items":{"$ref":"#"}}]}`, nested(5), nested(100), "work limit"},
		{`{"pattern":"^(?=a)(a+)+$"}`, `"aaa"`, `"` + strings.Repeat("a", 60) + `!"`, "passed the time limit"},
	} {
		schema := parse(t, c.schema)
		if got := validate(schema, c.valid); got != "" {
			t.Errorf("%.60s under %s: %s", c.valid, c.schema, got)
		}
		if got := validate(schema, c.invalid); !strings.Contains(got, c.want) {
			t.Errorf("%.60s under %s: got %q, want %q", c.invalid, c.schema, got, c.want)
		}
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestMemoryLimit(t *testing.T) {
	schema, _ := load(`{"items":{"type":"number"}}`, schemas.ParseOptions{Limits: schemas.Limits{RecordBytes: 10_000}})
	many := "[" + strings.Repeat("0,", 1000)
	if validate(schema, many+"0]") != "" || !strings.Contains(validate(schema, many+"null]"), "limit of 10000 bytes") {
		t.Error("a large record should be accepted in place, and not decoded to be explained")
	}
}

func TestTextAndBody(t *testing.T) {
	codec, _ := parse(t, `{"title":"Note","required":["z"]}`).Codec("")
	const record = `{"z":1.10,"a":["<é> \n",12345678901234567890]}`
	body, err := codec.AppendBody([]byte("frame"), []byte("{ \"z\": 1.10,\r\n\"a\": [\"<é> \\n\", 12345678901234567890] }"), schemas.JSONOptions{})
	if string(body) != "frame"+record || err != nil || codec.Name() != "Note" {
		t.Errorf("got %s, %v", body, err)
	}
	for end := range len(record) {
		if _, err := codec.AppendJSON(nil, []byte(record[:end]), schemas.JSONOptions{SkipValidation: true}); err == nil {
			t.Errorf("the first %d bytes were accepted", end)
		}
	}
	_, strict := codec.AppendJSON(nil, []byte(`{}`), schemas.JSONOptions{})
	if _, lax := codec.AppendJSON(nil, []byte(`{}`), schemas.JSONOptions{SkipValidation: true}); strict == nil || lax != nil {
		t.Errorf("with validation: %v; without: %v", strict, lax)
	}
}

func TestSamples(t *testing.T) {
	for _, text := range []string{
		`{"type":"string","pattern":"^[A-Z]{2}-\\d+(\\.\\d\\d)?$","minLength":12}`,
		`{"type":"string","pattern":"^(?=.*[A-Z])(?=.*\\d)\\w{8,}$"}`,
		`{"type":"number","exclusiveMinimum":0.001,"exclusiveMaximum":0.002}`,
		`{"type":"integer","multipleOf":0.35,"minimum":-500,"maximum":-1}`,
		`{"type":"array","items":{"enum":[1,2,3,4]},"uniqueItems":true,"minItems":3,"contains":{"const":4}}`,
		`{"type":"object","properties":{"next":{"$ref":"#"},"id":{"format":"uuid"}},"required":["id"],"minProperties":2,"dependencies":{"id":["at"]}}`,
		`{"oneOf":[{"type":"integer"},{"type":"number","minimum":5}]}`,
	} {
		codec, _ := parse(t, text).Codec("")
		distinct := map[string]bool{}
		for seed := range uint64(10) {
			sample, err := codec.Sample(rand.New(rand.NewPCG(seed, 0)))
			if err != nil || codec.Validate(sample) != nil {
				t.Fatalf("%s: got %s, %v", text, sample, err)
			}
			distinct[string(sample)] = true
		}
		if len(distinct) < 4 {
			t.Errorf("%s: too few different samples: %v", text, distinct)
		}
	}
	codec, _ := parse(t, `{"type":"object","required":["self"],"properties":{"self":{"$ref":"#"}}}`).Codec("")
	if _, err := codec.Sample(rand.New(rand.NewPCG(0, 0))); fmt.Sprint(err) != "no document is valid under this schema" {
		t.Errorf("got %v", err)
	}
}
