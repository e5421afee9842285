package avro_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/avrotest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tryParse(text string, references ...schemas.Reference) (schemas.Schema, error) {
	return avro.Format{}.Parse(schemas.Source{Text: text, References: references}, schemas.ParseOptions{})
}

func parse(text string, references ...schemas.Reference) *avro.Schema {
	return must(tryParse(text, references...)).(*avro.Schema)
}

func refer(text string, references ...schemas.Reference) schemas.Reference {
	return schemas.Reference{Name: "other", Source: &schemas.Source{Text: text, References: references}}
}

// record takes each field as its name, a space, and the text that follows "type".
func record(name string, fields ...string) string {
	list := make([]string, len(fields))
	for i, field := range fields {
		name, rest, _ := strings.Cut(field, " ")
		list[i] = fmt.Sprintf(`{"name":%q,"type":%s}`, name, rest)
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(list, ","))
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestPrinting(t *testing.T) {
	for _, c := range []struct{ text, canonical, normalized string }{
		{"\ufeff// a comment\r\n{\"type\": \"long\"}\r\n", `"long"`, `"long"`},
		{
			`{"z":{"b":1.10,"a":1e7},"scale":0,"type":"bytes","a":1,"precision":4,"logicalType":"decimal"}`,
			`{"type":"bytes","z":{"b":1.1,"a":1.0E7},"scale":0,"a":1,"precision":4,"logicalType":"decimal"}`,
			`{"type":"bytes","logicalType":"decimal","precision":4,"a":1,"scale":0,"z":{"a":1.0E7,"b":1.1}}`,
		},
		{
			`{"aliases":["b.Z","a.Y"],"doc":"","fields":[{"order":"ascending","default":1,"type":"double","name":"f"}],"name":"a.X","type":"record"}`,
			`{"type":"record","name":"X","namespace":"a","doc":"","fields":[{"name":"f","type":"double","default":1}],"aliases":["b.Z","Y"]}`,
			`{"type":"record","name":"X","namespace":"a","fields":[{"name":"f","type":"double","default":1.0}],"aliases":["Y","b.Z"]}`,
		},
	} {
		if s := parse(c.text); s.Canonical() != c.canonical || s.Normalized() != c.normalized {
			t.Errorf("%s\ngives %s\n  and %s", c.text, s.Canonical(), s.Normalized())
		}
	}
}

func TestFaultsHaveTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"{\n  \"type\": \"array\",\n  \"items\": \"strng\"\n}": `line 3, column 12: the type "strng" is not defined`,
		`["int","int"]`:                      `line 1, column 8: the union holds "int" twice`,
		record("R", `f "int","default":"x"`): `column 74: the default "x" of the field "f" does not fit its type, int`,
		record("my-shop.R"):                  `column 25: the namespace part "my-shop"`,
		"":                                   "line 1, column 1",
	} {
		_, err := tryParse(text)
		wantError(t, err, want)
	}
	_, err := tryParse(`"int"`, refer(`{}`))
	wantError(t, err, `in reference "other": line 1, column 1`)
}

func TestLenientParsingLoadsStoredSchemas(t *testing.T) {
	parse := func(text string) error {
		_, err := avro.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{Lenient: true})
		return err
	}
	if err := parse(record("my-shop.Größe", `f "int","default":"x"`)); err != nil {
		t.Error(err)
	}
	wantError(t, parse(record("my-shop")), `the name "my-shop"`)
}

func TestReferences(t *testing.T) {
	money := record("shop.Money", `cents "long"`)
	order := record("shop.Order", `total "Money"`)
	s, inlined := parse(order, refer(money)), parse(record("shop.Order", "total "+money))
	if !strings.Contains(s.Canonical(), `"type":"Money"`) || must(s.Render("resolved")) != inlined.Canonical() || s.Identity() != inlined.Identity() {
		t.Errorf("got %s, resolved as %s", s.Canonical(), must(s.Render("resolved")))
	}
	if got, want := must(avro.Format{}.Names(order)), (schemas.Names{Defined: []string{"shop.Order"}, Needed: []string{"shop.Money"}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got the names %v", got)
	}
	want := []schemas.Field{
		{Name: "total", Path: "total", Type: "shop.Money", Required: true},
		{Name: "cents", Path: "total.cents", Depth: 1, Type: "long", Required: true},
	}
	if !reflect.DeepEqual(s.Fields(), want) {
		t.Errorf("got the fields %v", s.Fields())
	}
}

func TestIdentity(t *testing.T) {
	identity := func(rest string) string { return parse(record("R", `f "double",`+rest)).Identity() }
	if identity(`"a":1,"b":2,"aliases":["x","y"]`) != identity(`"aliases":["y","x"],"b":2,"a":1`) {
		t.Error("the order of properties or aliases changes the identity")
	}
	if identity(`"doc":"a"`) == identity(`"doc":"b"`) || identity(`"default":1`) == identity(`"default":1.0`) {
		t.Error("a doc or a default does not change the identity")
	}
}

// diamonds returns a reference to D<levels>, whose only value has 2^levels nulls.
func diamonds(levels int) schemas.Reference {
	reference := refer(record("D0", `a "null","default":null`))
	for i := range levels {
		field := fmt.Sprintf(` "D%d","default":{}`, i)
		reference = refer(record(fmt.Sprint("D", i+1), "a"+field, "b"+field), reference, reference)
	}
	return reference
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		text := `"int"`
		for i := range depth {
			text = record(fmt.Sprint("R", i), `f ["null",`+text+`]`)
		}
		return text
	}
	parse(parse(nested(256)).Canonical())
	chain := []string{}
	for i := range 300 {
		chain = append(chain, record(fmt.Sprint("R", i), fmt.Sprintf(`f "R%d"`, (i+1)%300)))
	}
	for _, text := range []string{nested(257), strings.Repeat("[", 1<<20), "[" + strings.Join(chain, ",") + "]"} {
		_, err := tryParse(text)
		wantError(t, err, "deeper than the limit of 256")
	}
	for _, name := range []string{strings.Repeat("a", 513), strings.Repeat("a.", 300) + "R"} {
		_, err := tryParse(record(name))
		wantError(t, err, "longer than the limit of 512 bytes")
	}
	parse(record("Top", `f "D999","default":{}`), diamonds(999))
	_, err := tryParse(`"D1000"`, diamonds(1000))
	wantError(t, err, "limit of 1000 (max-references)")
}

func FuzzParse(f *testing.F) {
	for _, text := range avrotest.OddTexts() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		options := schemas.ParseOptions{Lenient: true, Limits: schemas.Limits{RecordBytes: 1 << 16}}
		s, err := avro.Format{}.Parse(schemas.Source{Text: text}, options)
		if _, strictErr := tryParse(text); err != nil {
			if _, ok := errors.AsType[*schemas.SyntaxError](strictErr); !ok {
				t.Fatalf("lenient parsing gives %v, and strict parsing %v", err, strictErr)
			}
			return
		}
		for _, stored := range []string{s.Canonical(), s.Normalized()} {
			if _, err := (avro.Format{}).Parse(schemas.Source{Text: stored}, options); err != nil {
				t.Fatalf("%s does not load again: %v", stored, err)
			}
		}
		codec := must(s.Codec(""))
		if body, err := codec.Sample(rand.New(rand.NewPCG(1, 1))); err == nil && codec.Validate(body) != nil {
			t.Fatalf("the sample %x is not valid", body)
		}
	})
}

func BenchmarkParseAndPrint(b *testing.B) {
	var fields []string
	for i := range 18 {
		fields = append(fields, fmt.Sprintf(`field_%d ["null","string"],"default":null`, i))
	}
	text := record("shop.Order", fields...)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		parse(text).Canonical()
	}
}
