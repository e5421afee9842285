package avroidl_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/format/avro/avroidl"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

var imports = map[string]string{
	"a.avdl": `import idl "main.avdl"; import schema "b.avsc"; @namespace("a") fixed A(2);`,
	"b.avsc": `{"type":"record","name":"B","namespace":"b","fields":[{"name":"e","type":{"type":"enum","name":"E","symbols":["X"]}}]}`,
	"c.avpr": `{"protocol":"C","namespace":"c","types":[{"type":"fixed","name":"C","size":1}]}`,
}

func read(text string) (*avroidl.Document, error) {
	syntax := avroidl.IDL
	if strings.HasPrefix(text, "{") {
		syntax = avroidl.JSONProtocol
	}
	return avroidl.Read(avroidl.Source{Path: "main.avdl", Text: text}, syntax, func(_, name string) (avroidl.Source, error) {
		if imports[name] == "" && name != "main.avdl" {
			return avroidl.Source{}, fs.ErrNotExist
		}
		return avroidl.Source{Path: name, Text: imports[name]}, nil
	})
}

// examples maps a file to the schema of its outermost types.
var examples = map[string]string{
	`@namespace("s") protocol P { /** A box. */ @aliases(["Old"]) @x-y({"k":[1L]}) record R { int a = 0x10, /** B */ @order("ignore") b; }
		void ping() oneway; R get(string id = "") throws E, F; }`: `{"type":"record","name":"R","namespace":"s","doc":"A box.","fields":[` +
		`{"name":"a","type":"int","default":16},{"name":"b","type":"int","doc":"B","order":"ignore"}],"x-y":{"k":[1]},"aliases":["Old"]}`,
	`record R { string? a = null; @p(true) string? b = "\u00e9\101\n"; array<E?> c; double d = -1e3f; float e = NaN; } enum E { X, Y } = X;`: `{"type":"record","name":"R","fields":[` +
		`{"name":"a","type":["null","string"],"default":null},{"name":"b","type":[{"type":"string","p":true},"null"],"default":"éA\n"},` +
		`{"name":"c","type":{"type":"array","items":["null",{"type":"enum","name":"E","symbols":["X","Y"],"default":"X"}]}},` +
		`{"name":"d","type":"double","default":-1000.0},{"name":"e","type":"float","default":"NaN"}]}`,
	"/**\r\n * One.\r\n *\r\n *  Two.\r\n */ // Not this.\r\nerror `record` { decimal(4) `date`; union { date, map<uuid> } u; }": `{"type":"error","name":"record","doc":"One.\n\n Two.","fields":[` +
		`{"name":"date","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":0}},` +
		`{"name":"u","type":[{"type":"int","logicalType":"date"},{"type":"map","values":{"type":"string","logicalType":"uuid"}}]}]}`,
	`protocol P { import idl "a.avdl"; import protocol "c.avpr"; import schema "b.avsc"; record R { a.A a; b.E e; b.B b; c.C c; } }`: `{"type":"record","name":"R","fields":[` +
		`{"name":"a","type":{"type":"fixed","name":"A","namespace":"a","size":2}},{"name":"e","type":{"type":"enum","name":"E","namespace":"b","symbols":["X"]}},` +
		`{"name":"b","type":{"type":"record","name":"B","namespace":"b","fields":[{"name":"e","type":"E"}]}},{"name":"c","type":{"type":"fixed","name":"C","namespace":"c","size":1}}]}`,
	`{"protocol":"p.P","types":[{"type":"record","name":"A","fields":[{"name":"b","type":["null","B"]}]},{"type":"record","name":"B","fields":[{"name":"a","type":"A"}]}]}`: `{"type":"record","name":"A","namespace":"p","fields":[` +
		`{"name":"b","type":["null",{"type":"record","name":"B","fields":[{"name":"a","type":"A"}]}]}]}`,
	`namespace n; schema array<F>; fixed F(1); fixed Unused(1);`: `{"type":"array","items":{"type":"fixed","name":"F","namespace":"n","size":1}}`,
}

func TestSchemas(t *testing.T) {
	for text, want := range examples {
		document, err := read(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		printed := document.Main()
		if printed == nil {
			printed = document.Schema(document.Outermost(document.Declared())...)
		}
		schema, err := avro.Format{}.Parse(schemas.Source{Text: printed.Text}, schemas.ParseOptions{})
		if err != nil || schema.Canonical() != want {
			t.Errorf("%s gives\n%s (%v), want\n%s", text, printed.Text, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"protocol P {\n record R { int n } }":          `main.avdl:2:19: expected ";", found "}"`,
		"protocol P {":                                 `found the end of the file`,
		"record R { Missing m; }":                      `main.avdl:1:12: the type "Missing" is not defined`,
		`import idl "gone.avdl";`:                      `main.avdl:1:12: cannot import "gone.avdl"`,
		`import protocol "b.avsc";`:                    `b.avsc:1:1: an Avro protocol is`,
		"fixed F(1); fixed F(2);":                      `main.avdl:1:13: the type "F" is already defined differently`,
		`fixed F(1); record R { @p(1) F f; }`:          "cannot be annotated",
		`record R { @logicalType("x") date d; }`:       "@logicalType cannot replace",
		`record R { string s = "\q"; }`:                "Java's escapes",
		"/* open":                                      `found "/*"`,
		"record R { " + strings.Repeat("array<", 5000): "deeper than",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gives %v, want %s", text, err, want)
		}
	}
}

// FuzzRead demands a placed error, or JSON with a place for every line.
func FuzzRead(f *testing.F) {
	for text := range examples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		document, err := read(strings.ToValidUTF8(text, "?"))
		if fault, ok := errors.AsType[*avroidl.Error](err); ok && fault.Line > 0 {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		schema := document.Schema(document.Outermost(document.Names())...)
		if !json.Valid([]byte(schema.Text)) || len(schema.Lines) != strings.Count(schema.Text, "\n")+1 {
			t.Fatalf("%d places for %s", len(schema.Lines), schema.Text)
		}
		for _, place := range schema.Lines {
			if place.Position().Line == 0 {
				t.Fatalf("a line of %s has no place", schema.Text)
			}
		}
	})
}
