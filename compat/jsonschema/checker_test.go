package jsonschema_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/compat/jsonschema"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/schemas"
	format "github.com/kanon/kanon/schemas/jsonschema"
)

func parse(t *testing.T, text string, references ...schemas.Reference) schemas.Schema {
	t.Helper()
	schema, err := format.Format{}.Parse(schemas.Source{Text: text, References: references}, schemas.ParseOptions{})
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return schema
}

func codec(schema schemas.Schema) schemas.Codec {
	codec, _ := schema.Codec("")
	return codec
}

func explain(t *testing.T, old, proposed schemas.Schema, options compat.Options) compat.Report {
	t.Helper()
	report, err := compat.Explain(jsonschema.Checker{}, proposed, []compat.Version{{Schema: old}}, options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

var backward = compat.Options{Level: compat.Backward}

func TestRules(t *testing.T) {
	drafts := map[string]string{"2020": "https://json-schema.org/draft/2020-12/schema", "4": "http://json-schema.org/draft-04/schema#"}
	for _, parts := range fixture.Rows(t, 3, "compat", "json.txt") {
		options := backward
		if setting, writer, ok := strings.Cut(parts[0], " "); setting == "lenient" {
			options.Policy, parts[0] = compat.PolicyLenient, writer
		} else if ok {
			parts[0], parts[1] = `{"$schema":"`+drafts[setting]+`",`+writer[1:], `{"$schema":"`+drafts[setting]+`",`+parts[1][1:]
		}
		writer, reader := parse(t, parts[0]), parse(t, parts[1])
		report := explain(t, writer, reader, options)
		checkExamples(t, report, writer, reader)
		if got := summarize(report); got != parts[2] {
			t.Errorf("%s got %s", parts, got)
		}
	}
}

func summarize(report compat.Report) string {
	var words []string
	for _, f := range report.Findings {
		word := f.Rule + "@" + f.Path
		if f.Severity == compat.Warning {
			word = "?" + word
		}
		if strings.HasPrefix(f.NoExample, "None exists") {
			word = "~" + word
		} else if f.Example == nil {
			word += "(no example)"
		}
		words = append(words, word)
	}
	if words == nil {
		return "ok"
	}
	return strings.Join(words, " ")
}

func TestFindingInFull(t *testing.T) {
	const text = `{
  "type": "object",
  "properties": {
    "items": {"type": "array", "items": {"$ref": "#/definitions/line"}}
  },
  "definitions": {
    "line": {"type": "object", "properties": {"sku": {"type": "string", "maxLength": %d}}}
  }
}`
	report := explain(t, parse(t, fmt.Sprintf(text, 8)), parse(t, fmt.Sprintf(text, 3)), backward)
	f := report.Findings[0]
	got := fmt.Sprintln(f.Position, f.Fix, f.Example.JSON, f.Example.Outcome, jsonschema.Checker{}.Verbose(f))
	want := `{7 86} Keep maxLength at 8, as in the old schema. {"items":[{"sku":"aaaa"}]} ` +
		`The new schema refuses it: field items[0].sku: length must be <= 3, but got 4 {errorType:"MAX_LENGTH_DECREASED", ` +
		`description:"The value at path '#/properties/items/items/properties/sku/maxLength' is lower in the new schema than in the old schema'}` + "\n"
	if got != want || report.Repaired != fmt.Sprintf(text, 8) {
		t.Errorf("got %s and the repair %s", got, report.Repaired)
	}
}

func TestFixesAndRepairs(t *testing.T) {
	for _, c := range []struct {
		level                        compat.Level
		old, proposed, fix, repaired string
	}{
		{compat.Backward, `{"type":"object"}`, `{"type":"object","properties":{"a":{"type":"string","description":"d"}}}`,
			"LENIENT", `{"type":"object","properties":{"a":{"description":"d"}}}`},
		{compat.Backward, `{"additionalProperties":false}`, "{\r\n  \"properties\": {\"a\": true},\r\n  \"required\": [\"a\"]\r\n}",
			`Take "a" out of required`, "{\r\n  \"properties\": {\"a\": true}\r\n}"},
		{compat.Backward, `{"properties":{"a":{"type":"null"}},"additionalProperties":false}`, "{\n\t\"properties\": {\n\t\t\"b\": true\n\t},\n\t\"additionalProperties\": false\n}",
			`Keep "a"`, "{\n\t\"properties\": {\n\t\t\"b\": true,\n\t\t\"a\": {\"type\": \"null\"}\n\t},\n\t\"additionalProperties\": false\n}"},
		{compat.Backward, `{"type":"string","enum":["a","b"]}`, `{"type":"string","enum":["c","a"]}`, "Keep the values", `{"type":"string","enum":["c","a","b"]}`},
		{compat.Backward, `{"type":"string"}`, `{"enum":["a"],"type":"string"}`, "Leave out enum", `{"type":"string"}`},
		{compat.Backward, `{"type":"string"}`, `{"type":"integer"}`, "Allow the old type", `{"type":["integer","string"]}`},
		{compat.Backward, `{"type":["string","null"]}`, `{"type":["string","null"],"pattern":"^a"}`, "Leave out pattern", `{"type":["string","null"]}`},
		{compat.Backward, `{"type":"array"}`, `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"array","contains":{"const":1}}`,
			"Leave out contains", `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"array"}`},
		{compat.Forward, `{"properties":{"a":{"type":"null"}},"required":["a"]}`, `{"type":"object"}`,
			`Keep "a" required`, `{"type":"object","properties":{"a":{"type":"null"}},"required":["a"]}`},
		{compat.Forward, `{"additionalProperties":false}`, `{"properties":{"a":{}},"additionalProperties":false}`, "upgrade consumers first", ""},
	} {
		report := explain(t, parse(t, c.old), parse(t, c.proposed), compat.Options{Level: c.level})
		if !strings.Contains(report.Findings[0].Fix, c.fix) || report.Repaired != c.repaired {
			t.Errorf("%s: the fix is %q and the repair %q", c.proposed, report.Findings[0].Fix, report.Repaired)
		}
	}
}

func TestChangeInsideAReference(t *testing.T) {
	with := func(part string) schemas.Schema {
		return parse(t, "{\"properties\": {\n\"p\": {\"$ref\": \"part.json\"}}}", schemas.Reference{Name: "part.json", Source: &schemas.Source{Text: part}})
	}
	report := explain(t, with(`{"type":"number"}`), with(`{"type":"integer"}`), backward)
	if summarize(report) != "TYPE_NARROWED@#/properties/p" || report.Findings[0].Line != 2 || report.Repaired != "" {
		t.Errorf("got %+v", report)
	}
}

// repeated joins count copies of a pattern, in which N is the index and M the next one.
func repeated(count int, pattern string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = strings.NewReplacer("N", fmt.Sprint(i), "M", fmt.Sprint(i+1)).Replace(pattern)
	}
	return strings.Join(parts, ",")
}

func TestLargeSchemasEnd(t *testing.T) {
	chain := func(links int, link string) string {
		return fmt.Sprintf(`{"$ref":"#/$defs/0","$defs":{%s,"%d":{"type":"LEAF"}}}`, repeated(links, `"N":`+link), links)
	}
	for name, text := range map[string]string{
		"diamond":    chain(60, `{"properties":{"l":{"$ref":"#/$defs/M"},"r":{"$ref":"#/$defs/M"}}}`),
		"cycles":     chain(60, `{"anyOf":[{"items":{"$ref":"#/$defs/0"}},{"properties":{"l":{"$ref":"#/$defs/M"},"r":{"$ref":"#/$defs/N"}}}]}`),
		"wide oneOf": `{"oneOf":[` + repeated(1500, `{"properties":{"tag":{"const":N},"v":{"type":"LEAF"}}}`) + `]}`,
	} {
		narrow, wide := parse(t, strings.ReplaceAll(text, "LEAF", "integer")), parse(t, strings.ReplaceAll(text, "LEAF", "number"))
		if findings, err := (jsonschema.Checker{}).Compare(compat.Comparison{Writer: narrow, Reader: wide}); err != nil || findings != nil {
			t.Errorf("%s, widened: %v, %v", name, findings, err)
		}
		if findings, err := (jsonschema.Checker{}).Compare(compat.Comparison{Writer: wide, Reader: narrow}); err != nil || findings == nil {
			t.Errorf("%s, narrowed: %v, %v", name, findings, err)
		}
	}
	long := parse(t, strings.ReplaceAll(chain(5000, `{"items":{"$ref":"#/$defs/M"}}`), "LEAF", "null"))
	if _, err := (jsonschema.Checker{}).Compare(compat.Comparison{Writer: long, Reader: long}); !errors.Is(err, compat.ErrTooComplex) {
		t.Errorf("a chain of 5,000 references gave %v", err)
	}
}

func TestProbe(t *testing.T) {
	probe, err := jsonschema.Checker{}.Probe(parse(t, `{"required":["a"]}`), parse(t, `{}`))
	if err != nil || probe(nil, []byte(`{"a":1}`)) != nil || fmt.Sprint(probe(nil, []byte(`{}`))) != "field a: is required but missing" {
		t.Errorf("the probe misjudged a record (%v)", err)
	}
}
