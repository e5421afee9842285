package jsonschema_test

import (
	"testing"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/jsonschema"
)

func TestFillDefaults(t *testing.T) {
	const text = `{"allOf":[{"$ref":"#/definitions/base"}],"definitions":{"unit":{"default":"m"},"base":{"properties":{"v":{"default":1.50}}}},
		"properties":{"self":{"$ref":"#"},"list":{"items":{"properties":{"unit":{"$ref":"#/definitions/unit"}}}},
		"odd":{"properties":{"n":{"type":"integer","default":"none"}}}}}`
	schema, err := jsonschema.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	codec, _ := schema.Codec("")
	for record, want := range map[string]string{
		`{"v":null}`:                          `{"v":null}`,
		`{"self":{}}`:                         `{"self":{"v":1.50},"v":1.50}`,
		`{"v":0,"list":[{},{"unit":"cm"},7]}`: `{"v":0,"list":[{"unit":"m"},{"unit":"cm"},7]}`,
		`{"odd":{}}`:                          `{"odd":{}}`,
	} {
		if got, err := codec.AppendBody(nil, []byte(record), schemas.JSONOptions{FillDefaults: true}); string(got) != want || err != nil {
			t.Errorf("%s gave %s, %v; want %s", record, got, err, want)
		}
	}
}
