package avro_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/avrotest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

var (
	console  = schemas.JSONOptions{}
	readable = schemas.JSONOptions{Readable: true}
	list     = record("List", `next ["null","List"]`)
)

func codecOf(text string) schemas.Codec { return must(parse(text).Codec("")) }

func unhex(text string) []byte { return must(hex.DecodeString(text)) }

func logical(kind, name string) string { return `{"type":` + kind + `,"logicalType":"` + name + `"}` }

func TestTextForms(t *testing.T) {
	for _, c := range []struct{ schema, body, plain, readable string }{
		{`"bytes"`, "00ff22", `"\u0000ÿ\""`, ""},
		{`"string"`, "1661626364656667685cc3a9", `"abcdefgh\\é"`, ""},
		{`"float"`, "cdcccc3d", `0.10000000149011612`, `0.1`},
		{`"double"`, "00000000d0126341", `1.0E7`, ""},
		{`"double"`, "2d431cebe2361a3f", `1.0E-4`, ""},
		{`"double"`, "0100000000000000", `4.9E-324`, ""},
		{`"double"`, "0000000000000080", `-0.0`, ""},
		{`"double"`, "000000000000f87f", `"NaN"`, ""},
		{`"float"`, "0000c07f", `"NaN"`, ""},
		{`["null","int"]`, "0202", `1`, ""},
		{record("R", `f ["null","string"]`), "020261", `{"f":{"string":"a"}}`, `{"f":"a"}`},
		{logical(`"int"`, "date"), "01", `-1`, `"1969-12-31"`},
		{logical(`"int"`, "date"), "feffffff0f", `2147483647`, ""},
		{logical(`"int"`, "time-millis"), "d20f", `1001`, `"00:00:01.001"`},
		{logical(`"long"`, "timestamp-nanos"), "01", `-1`, `"1969-12-31T23:59:59.999999999Z"`},
		{logical(`"long"`, "local-timestamp-micros"), "02", `1`, `"1970-01-01T00:00:00.000001"`},
		{logical(`"bytes","precision":4,"scale":3`, "decimal"), "f6", `"ö"`, `-0.010`},
		{logical(`"bytes"`, "big-decimal"), "027b02", `"\u0002{\u0002"`, `12.3`},
		{logical(`"fixed","name":"U","size":16`, "uuid"), strings.Repeat("61", 16), `"aaaaaaaaaaaaaaaa"`, `"61616161-6161-6161-6161-616161616161"`},
		{logical(`"fixed","name":"D","size":12`, "duration"), strings.Repeat("61", 12), `"aaaaaaaaaaaa"`, `{"months":1633771873,"days":1633771873,"milliseconds":1633771873}`},
	} {
		if c.readable == "" {
			c.readable = c.plain
		}
		codec := codecOf(c.schema)
		for options, want := range map[schemas.JSONOptions]string{console: c.plain, readable: c.readable} {
			if got, err := codec.AppendJSON([]byte(">"), unhex(c.body), options); string(got) != ">"+want {
				t.Errorf("%s: %s prints as %s (%v), want %s", c.schema, c.body, got, err, want)
			}
			if got, err := codec.AppendBody([]byte{1}, []byte(want), console); hex.EncodeToString(got) != "01"+c.body {
				t.Errorf("%s: %s encodes as %x (%v), want %s", c.schema, want, got, err, c.body)
			}
		}
	}
}

func TestTextThatDoesNotFitNamesItsField(t *testing.T) {
	item := record("Item", `n "int"`, `u ["null","int","long"],"default":null`,
		`price `+logical(`"bytes","precision":4,"scale":2`, "decimal")+`,"default":"\u0000"`, `day `+logical(`"int"`, "date")+`,"default":0`)
	codec := codecOf(record("R", `items {"type":"array","items":`+item+`}`))
	for text, want := range map[string]string{
		`{}`:                         "field items[1].n: the field is missing",
		`{"n":"1"}`:                  `field items[1].n: expected int, found "1"`,
		`{"n":2147483648}`:           "field items[1].n: expected a whole number of 32 bits",
		`{"n":1.5}`:                  "field items[1].n: expected a whole number",
		`{"n":1,"m":1}`:              `field items[1]: Item has no field "m"`,
		`{"n":1,"u":1}`:              "field items[1].u: the value fits both int and long",
		`{"n":1,"u":{"int":true}}`:   "field items[1].u: expected int, found true",
		`{"n":1,"price":1.234}`:      "field items[1].price: 1.234 has more than 2 decimal places",
		`{"n":1,"price":100}`:        "field items[1].price: 100.00 has more than 4 digits",
		`{"n":1,"price":1e99999999}`: "field items[1].price",
		`{"n":1,"price":"€"}`:        "field items[1].price: bytes are written as code points",
		`{"n":1,"day":"2026-02-30"}`: "field items[1].day: expected a date",
		`{"n":`:                      "not JSON",
	} {
		_, err := codec.AppendBody(nil, []byte(`{"items":[{"n":1},`+text+`]}`), console)
		wantError(t, err, want)
	}
}

func TestHostileBodies(t *testing.T) {
	const huge = "feffffffffffffff7f"
	nulls := `{"type":"array","items":"null"}`
	for _, c := range []struct {
		schema     *avro.Schema
		body, want string
	}{
		{parse(nulls), huge + "00", "memory"},
		{parse(`{"type":"array","items":` + nulls + `}`), "8080" + "01" + strings.Repeat("a09c0100", 8192) + "00", "memory"},
		{parse(`{"type":"map","values":"null"}`), huge, "ends too early"},
		{parse(`"string"`), huge, "ends too early"},
		{parse(`"int"`), "8080808010", "32 bits"},
		{parse(list), strings.Repeat("02", 2000) + "00", "nested deeper"},
		{parse(record("R", `self "R"`)), "", "nested deeper"},
		{parse(`"D80"`, diamonds(80)), "", "memory"},
	} {
		codec, body := must(c.schema.Codec("")), unhex(c.body)
		wantError(t, codec.Validate(body), c.want)
		_, err := must(avro.NewResolver(c.schema, c.schema)).Append(nil, body)
		wantError(t, err, c.want)
		small := must(avro.Format{}.Parse(c.schema.Source(), schemas.ParseOptions{Limits: schemas.Limits{RecordBytes: 1 << 20}}))
		_, err = must(small.Codec("")).AppendJSON(nil, body, console)
		wantError(t, err, c.want)
	}
}

func TestTrailingBytes(t *testing.T) {
	codec, body := codecOf(`"int"`), []byte{2, 0}
	wantError(t, codec.Validate(body), "follow the end")
	_, err := codec.AppendJSON(nil, body, schemas.JSONOptions{RefuseTrailing: true})
	wantError(t, err, "follow the end")
	if got := must(codec.AppendJSON(nil, body, console)); string(got) != "1" {
		t.Errorf("got %s", got)
	}
}

func TestSamplesRoundTripAndEveryTruncationFails(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		text, _ := avrotest.Pair(random)
		codec := codecOf(text)
		body := must(codec.Sample(random))
		if allocations := testing.AllocsPerRun(1, func() { must(0, codec.Validate(body)) }); allocations > 0 {
			t.Fatalf("validating allocates %v times", allocations)
		}
		if back := must(codec.AppendBody(nil, must(codec.AppendJSON(nil, body, console)), console)); !bytes.Equal(back, body) {
			t.Fatalf("%s: %x comes back as %x", text, body, back)
		}
		must(codec.AppendBody(nil, must(codec.AppendJSON(nil, body, readable)), readable))
		for size := range body {
			wantError(t, codec.Validate(body[:size]), "ends too early")
		}
	}
	_, err := codecOf(record("R", `self "R"`)).Sample(random)
	wantError(t, err, "has no values")
}

func TestResolution(t *testing.T) {
	enum := func(rest string) string { return `{"type":"enum","name":"E","symbols":` + rest + `}` }
	for _, c := range []struct{ writer, reader, datum, want string }{
		{`"int"`, `["double","int"]`, "02", "0202"},
		{`"int"`, `["null","float","long"]`, "02", "020000803f"},
		{`["int","string"]`, `"long"`, "0002", "02"},
		{`["int","string"]`, `"long"`, "0200", "the writer's string cannot be read as long"},
		{enum(`["A","B"]`), enum(`["C","A"]`), "00", "02"},
		{enum(`["A","B"]`), enum(`["C","A"]`), "02", "the reader's E lacks the symbol B and has no default"},
		{enum(`["A","B"]`), enum(`["C","A"],"default":"C"`), "02", "00"},
		{`{"type":"array","items":"int"}`, `{"type":"array","items":"long"}`, "03040204020600ff", "040204020600"},
		{record("R", `a "int"`, `b "string"`, `c "int"`), record("R", `c "long"`, `n ["null","string"],"default":"x"`, `z "int","aliases":["a"]`), "02026106", "0602027802"},
		{list, record("List", `n "int","default":1`, `next ["List","null"]`), "0200", "02000202"},
		{record("R"), record("R", `a "int"`), "", `the reader's field "a" gets no value from the writer and has no default`},
	} {
		resolver := must(avro.NewResolver(parse(c.reader), parse(c.writer)))
		out, err := resolver.Append(nil, unhex(c.datum))
		if checked := resolver.Check(unhex(c.datum)); !reflect.DeepEqual(checked, err) {
			t.Errorf("%s to %s: Append gives %v, and Check %v", c.writer, c.reader, err, checked)
		}
		got := hex.EncodeToString(out)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s to %s: %s gives %s, want %s", c.writer, c.reader, c.datum, got, c.want)
		}
	}
}

// FuzzRecord takes its input as a body and as text, under a random pair of schemas.
func FuzzRecord(f *testing.F) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		text, _ := avrotest.Pair(random)
		body := must(codecOf(text).Sample(random))
		f.Add(seed, body)
		f.Add(seed, must(codecOf(text).AppendJSON(nil, body, readable)))
	}
	f.Fuzz(func(t *testing.T, seed uint64, input []byte) {
		options := schemas.ParseOptions{Lenient: true, Limits: schemas.Limits{RecordBytes: 1 << 20}}
		first, second := avrotest.Pair(rand.New(rand.NewPCG(seed, 0)))
		writer := must(avro.Format{}.Parse(schemas.Source{Text: first}, options)).(*avro.Schema)
		codec := must(writer.Codec(""))
		invalid := codec.Validate(input)
		text, err := codec.AppendJSON(nil, input, schemas.JSONOptions{RefuseTrailing: true, Readable: seed%2 == 0})
		if err == nil && (invalid != nil || !json.Valid(text)) || invalid == nil && err != nil && !strings.Contains(err.Error(), "memory") {
			t.Fatalf("validating gives %v, and printing %s, %v", invalid, text, err)
		}
		if body, err := codec.AppendBody(nil, input, console); err == nil && codec.Validate(body) != nil {
			t.Fatalf("the text encodes as the invalid %x", body)
		}
		if reader, err := tryParse(second); err == nil {
			resolver := must(avro.NewResolver(reader.(*avro.Schema), writer))
			read, err := resolver.Append(nil, input)
			if checked := resolver.Check(input); !reflect.DeepEqual(checked, err) {
				t.Fatalf("Append gives %v, and Check %v", err, checked)
			}
			if err == nil && must(reader.Codec("")).Validate(read) != nil {
				t.Fatalf("resolving gives the invalid %x", read)
			}
		}
	})
}
