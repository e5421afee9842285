package tagging_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

func entity(spec string, tags ...string) []schemas.EntityTags {
	kind, path, _ := strings.Cut(spec, " ")
	return []schemas.EntityTags{{Entity: schemas.Entity{Path: path, Type: schemas.EntityType("sr_" + kind)}, Tags: tags}}
}

// Each case maps an entity, as an edit may name it, to its name in a listing, or to ""
// if it cannot be edited.
var cases = []struct {
	format   schemas.Type
	source   schemas.Source
	entities map[string]string
}{
	{schemas.Avro, schemas.Source{
		Text: `{"type":"record","name":"shop.Order","fields":[{"name":"self","type":["null","Order"]},{"name":"money","type":"lib.Money"},
			{"name":"lines","type":{"type":"map","values":{"type":"record","name":"Line","fields":[{"name":"sku","type":"string"}]}}}]}`,
		References: []schemas.Reference{{Name: "lib.Money", Source: &schemas.Source{Text: `{"type":"record","name":"lib.Money","fields":[{"name":"n","type":"int"}]}`}}},
	}, map[string]string{
		"record Order": "record shop.Order", "field shop.Order.self": "field shop.Order.self", "field Line.sku": "field shop.Line.sku",
		"field lib.Money.n": "", "record shop.Order.self": "", "field Order": "", "field other.Order.self": "", "column Order": "",
	}},
	{schemas.Protobuf, schemas.Source{
		Text: `syntax = "proto3"; package shop; message Order { oneof pay { string card = 1 [(confluent.field_meta) = { doc: "kept" }]; }
			message Line { map<string, string> notes = 1 [deprecated = true]; } }`,
	}, map[string]string{
		"record .Order.Line": "record Order.Line", "field Order.pay.card": "field Order.card", "field Order.card": "field Order.card",
		"field Order.Line.notes": "field Order.Line.notes", "field Order.other.card": "", "record shop.Order": "", "field Order": "",
	}},
	{schemas.JSON, schemas.Source{
		Text: `{"properties":{"a":true,"a.b":{"type":"string"},"maybe":{"type":["object","null"],"properties":{"x":{}}},
			"pick":{"oneOf":[{"type":"object","title":"B","properties":{"b":{}}},{"type":"null"},{"type":"object","title":"A","properties":{"a":{}}}]},
			"list":{"type":"array","items":{"type":"object"}}},"$defs":{"D":{"type":"object","properties":{"d":{"$ref":"#"}}}}}`,
	}, map[string]string{
		"record object": "record object", "field object.a.b": "field object.a.b", "record object.list.array.object": "record object.list.array.object",
		"field object.maybe.object.x":        "field object.maybe.anyof.1.object.x",
		"field object.pick.oneof.1.object.a": "field object.pick.oneof.1.object.a",
		"field object.$defs.D.object.d":      "field object.$defs.D.object.d",
		"field object.pick.oneof.0.object.b": "", "field object.pick.oneof.-1.object.a": "", "field object.a": "", "field object": "", "field ": "",
	}},
}

func TestTagsGoInAreListedAndComeOutAgain(t *testing.T) {
	for _, c := range cases {
		parse := func(text string) (schemas.Schema, schemas.Tagger) {
			schema, err := formats.Parse(c.format, schemas.Source{Text: text, References: c.source.References}, schemas.ParseOptions{})
			if err != nil {
				t.Fatalf("%v in %s", err, text)
			}
			return schema, schema.(schemas.Tagger)
		}
		original, untagged := parse(c.source.Text)
		for named, listed := range c.entities {
			text, err := untagged.EditTags(entity(named, "B", `"A"\`, "B", "C"), entity(named, "C", "ABSENT"))
			if (err != nil) != (listed == "") {
				t.Errorf("%s %s: %v", c.format, named, err)
			}
			if err != nil || listed == "" {
				continue
			}
			_, tagged := parse(text)
			got, err := tagged.Tags()
			if want := entity(listed, "B", `"A"\`); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s %s: got %v, %v; want %v", c.format, named, got, err, want)
			}
			text, err = tagged.EditTags(nil, got)
			if err != nil || text != original.Canonical() {
				t.Errorf("%s %s: removing the tags gave %s, %v", c.format, named, text, err)
			}
		}
	}
}

func TestAFileWithAnEditionStillCompilesWithTags(t *testing.T) {
	schema, err := formats.Parse(schemas.Protobuf, schemas.Source{Text: `edition = "2023"; message M { string a = 1; }`}, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	text, err := schema.(schemas.Tagger).EditTags(entity("field M.a", "PII"), nil)
	if err == nil {
		_, err = formats.Parse(schemas.Protobuf, schemas.Source{Text: text}, schemas.ParseOptions{})
	}
	if err != nil {
		t.Errorf("%v in %s", err, text)
	}
}

// FuzzEditTags tries any path, in each format, and wants a schema or an error.
func FuzzEditTags(f *testing.F) {
	for _, c := range cases {
		for named := range c.entities {
			f.Add(named, "PII")
			f.Add(named, "\xff")
		}
	}
	f.Fuzz(func(t *testing.T, named, tag string) {
		for _, c := range cases {
			schema, _ := formats.Parse(c.format, c.source, schemas.ParseOptions{})
			text, err := schema.(schemas.Tagger).EditTags(entity(named, tag), nil)
			if err != nil {
				continue
			}
			if _, err := formats.Parse(c.format, schemas.Source{Text: text, References: c.source.References}, schemas.ParseOptions{}); err != nil {
				t.Errorf("%v in %s", err, text)
			}
		}
	})
}
