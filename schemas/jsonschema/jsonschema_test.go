package jsonschema_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/jsontest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/jsonschema"
)

const (
	draft4    = `"$schema":"http://json-schema.org/draft-04/schema#",`
	draft2019 = `"$schema":"https://json-schema.org/draft/2019-09/schema",`
	draft2020 = `"$schema":"http://json-schema.org/draft/2020-12/schema#",`
)

func load(text string, options schemas.ParseOptions, references ...schemas.Reference) (schemas.Schema, error) {
	return jsonschema.Format{}.Parse(schemas.Source{Text: text, References: references}, options)
}

func parse(t *testing.T, text string, references ...schemas.Reference) schemas.Schema {
	t.Helper()
	schema, err := load(text, schemas.ParseOptions{}, references...)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return schema
}

func reference(name, text string, references ...schemas.Reference) schemas.Reference {
	return schemas.Reference{Name: name, Source: &schemas.Source{Text: text, References: references}}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{"type":`:                                    "line 1, column 9: expected a JSON value, but the text ends",
		`[1,2]`:                                       "line 1, column 1: a JSON Schema is an object or a boolean, not an array",
		"\ufeff{\r\n  \"type\": \"thing\"}":           `line 2, column 11: "thing" is not a type`,
		`{"type":["string",null]}`:                    "column 19: null is not a type",
		`{"properties":{"a":"string"}}`:               "column 20: expected a schema",
		`{"required":true}`:                           `"required" must be an array, not a boolean`,
		`{"required":[1]}`:                            `"required" lists property names, and this is a number`,
		`{"description":null}`:                        `"description" must be a string, not null`,
		`{"type":"null","maxLength":1.5}`:             `"maxLength" must be a whole number`,
		`{"multipleOf":0.0}`:                          `"multipleOf" cannot be 0`,
		`{"exclusiveMinimum":true}`:                   `"exclusiveMinimum" must be a number`,
		`{` + draft4 + `"exclusiveMinimum":1}`:        `"exclusiveMinimum" must be a boolean`,
		`{` + draft2020 + `"items":[{}]}`:             "expected a schema",
		`{` + draft2020 + `"$defs":{"a":{"type":1}}}`: "1 is not a type",
		`{"pattern":"(a"}`:                            `the pattern "(a" is not valid`,
		`{"patternProperties":{"a{":{}}}`:             "must be escaped",
		`{"$ref":"#/definitions/gone"}`:               "points at nothing",
		`{"$ref":"other.json"}`:                       "is not among the references",
		strings.Repeat(`{"not":`, 300):                "nesting is deeper than the limit of 256",
		`{"const":` + strings.Repeat("1", 1001) + `}`: "longer than the limit of 1000",
	} {
		_, err := load(text, schemas.ParseOptions{})
		if _, ok := errors.AsType[*schemas.SyntaxError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", text, err, want)
		}
	}
	if _, err := load(`{"properties":{"$$a":{}}}`, schemas.ParseOptions{ValidateFields: true}); err == nil {
		t.Error("ValidateFields took a name that starts with $$")
	}
}

func TestNothingIsOpened(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "any.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, uri := range []string{server.URL + "/any.json", "file://" + filepath.ToSlash(file), file} {
		text := fmt.Sprintf(`{"$schema":%q,"properties":{"a":{"$ref":%[1]q}}}`, uri)
		if _, err := load(text, schemas.ParseOptions{}); err == nil {
			t.Errorf("%s was resolved", uri)
		}
		stored, err := load(text, schemas.ParseOptions{Lenient: true})
		if err != nil {
			t.Fatal(err)
		}
		if validate(stored, `{"b":1}`) != "" || !strings.Contains(validate(stored, `{"a":1}`), "leads nowhere") {
			t.Errorf("a stored schema that names %s should fail just the records that reach it", uri)
		}
	}
}

func TestStoredText(t *testing.T) {
	schema := parse(t, "\ufeff{\"title\": \"\\u00e9\\/<\\n\",\r\n \"x\": [1.10, 1e3, -0, 0.0000001, 12.5E-1, {\"\uff21\": 1, \"😀\": 2, \"a\": 3}], \"a\": 1, \"a\": 2}\n\n")
	if got, want := schema.Canonical(), `{"title":"é/<\n","x":[1.10,1E+3,0,1E-7,1.25,{"Ａ":1,"😀":2,"a":3}],"a":2}`; got != want || schema.Identity() != want {
		t.Errorf("canonical: got %s, want %s", got, want)
	}
	if got, want := schema.Normalized(), `{"a":2,"title":"é/<\n","x":[1.10,1E+3,0,1E-7,1.25,{"a":3,"😀":2,"Ａ":1}]}`; got != want {
		t.Errorf("normalized: got %s, want %s", got, want)
	}
}

func TestReferences(t *testing.T) {
	money := reference("money.json", `{"definitions":{"cents":{"type":"integer"}}}`)
	line := reference("parts/line.json", `{"properties":{"price":{"$ref":"money.json#/$defs/cents"}}}`, money)
	for _, uri := range []string{"parts/line.json", "./parts/line.json#", "https://example.com/shop/parts/line.json"} {
		schema := parse(t, `{"$id":"https://example.com/shop/order.json","items":{"$ref":"`+uri+`"}}`, line)
		if got := validate(schema, `[{"price":1},{"price":1.5}]`); got != "field [1].price: expected integer, but got number" {
			t.Errorf("%s: got %q", uri, got)
		}
	}
	if _, err := load(`{}`, schemas.ParseOptions{}, reference("bad.json", "{")); !strings.HasPrefix(fmt.Sprint(err), `in reference "bad.json": line 1`) {
		t.Errorf("got %v", err)
	}

	diamond := &schemas.Source{Text: `{"type":"null"}`}
	for range 100 {
		diamond = &schemas.Source{
			Text:       `{"properties":{"l":{"$ref":"l.json"},"r":{"$ref":"r.json"}}}`,
			References: []schemas.Reference{{Name: "l.json", Source: diamond}, {Name: "r.json", Source: diamond}},
		}
	}
	if fields := parse(t, diamond.Text, diamond.References...).Fields(); len(fields) < 200 || len(fields) > 21_000 {
		t.Errorf("the diamond has %d fields", len(fields))
	}
	_, err := load(diamond.Text, schemas.ParseOptions{Limits: schemas.Limits{References: 99}}, diamond.References...)
	if !strings.Contains(fmt.Sprint(err), "limit of 99") {
		t.Errorf("got %v", err)
	}
}

func TestNames(t *testing.T) {
	got, err := jsonschema.Format{}.Names(`{"$id":"https://example.com/a.json#","const":{"$ref":"data"},"properties":{"enum":{"$ref":"b.json#/x"},
		"b":{"$ref":"b.json"},"c":{"$ref":"a.json#/properties/b"},"d":{"$ref":"http://json-schema.org/draft-07/schema#"},"$ref":{}}}`)
	if want := (schemas.Names{Defined: []string{"https://example.com/a.json"}, Needed: []string{"b.json"}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestFields(t *testing.T) {
	got := parse(t, `{"required":["id"],"properties":{"id":{"type":["string","null"],"format":"uuid","description":"Key"},
		"lines":{"type":"array","items":{"$ref":"#/definitions/Line"}}},
		"definitions":{"Line":{"properties":{"unit":{"enum":["kg","l"],"default":"kg"},"next":{"$ref":"#/definitions/Line"}}}}}`).Fields()
	want := []schemas.Field{
		{Name: "id", Path: "id", Type: "string (uuid) | null", Required: true, Doc: "Key"},
		{Name: "lines", Path: "lines", Type: "array<Line>"},
		{Name: "unit", Path: "lines.unit", Depth: 1, Type: `"kg" | "l"`, Default: `"kg"`},
		{Name: "next", Path: "lines.next", Depth: 1, Type: "Line"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzParse(f *testing.F) {
	for seed := range uint64(20) {
		text, _ := jsontest.New(seed).Pair()
		f.Add(text)
	}
	f.Add(`{"pattern":"(?=a)[a-z&&[^x]]++\\p{IsLatin}\\Q.\\E\\u00e9{1,2000}","$id":"a/b#c","not":{"$ref":"b#c"},"maximum":-1.50e-9}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, strictErr := load(text, schemas.ParseOptions{})
		schema, err := load(text, schemas.ParseOptions{Lenient: true})
		if _, namesErr := (jsonschema.Format{}).Names(text); err != nil {
			if strictErr == nil || namesErr == nil {
				t.Fatalf("only the lenient parse refused: %v", err)
			}
			return
		}
		schema.Fields()
		if again, err := load(schema.Canonical(), schemas.ParseOptions{Lenient: true}); err == nil && again.Normalized() != schema.Normalized() {
			t.Fatalf("%s is read back as %s", schema.Canonical(), again.Canonical())
		}
		codec, _ := schema.Codec("")
		if sample, err := codec.Sample(jsontest.New(1).Rand); err == nil && codec.Validate(sample) != nil {
			t.Fatalf("the sample %s is not valid", sample)
		}
	})
}
