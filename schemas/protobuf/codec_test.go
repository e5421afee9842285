package protobuf_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/protobuf"
)

const everything = proto3 + `package t;
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/wrappers.proto";
message All {
  double d = 1; float f = 2; int32 i = 3; uint64 u = 4; sint32 z = 5; sfixed64 x = 6; bool b = 7; string s = 8; bytes y = 9;
  E e = 10; All next = 11; repeated sint64 packed = 12; repeated All list = 13; map<int32, All> by_id = 14; map<bool, string> flags = 15;
  oneof choice { string text = 16; All other = 17; }
  optional fixed32 maybe = 18;
  google.protobuf.Timestamp at = 19; google.protobuf.Duration took = 20; google.protobuf.Struct doc = 21; google.protobuf.Int64Value count = 22;
  enum E { ZERO = 0; ONE = 1; }
}`

var console schemas.JSONOptions

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func codecOf(t testing.TB, text string) schemas.Codec { return must(parse(t, text).Codec(""))(t) }

func message3(body string) string { return proto3 + "message M {" + body + "}" }

func TestJSONBothWays(t *testing.T) {
	for _, c := range []struct{ schema, json, hex string }{
		{message3("double a = 1; float b = 2; double c = 3;"), `{"a":1.0E7,"b":1.0E-4,"c":"NaN"}`, "0900000000d01263411517b7d13819000000000000f87f"},
		{message3("oneof o { int32 a = 1; } int32 b = 2;"), `{"a":0,"b":1}`, "08001001"},
		{message3("map<string, int32> m = 1;"), `{"m":{"b":0,"a":1}}`, "0a050a016210000a050a01611001"},
		{message3("string s = 1;"), `{"s":"\u003c\n\u0001é"}`, "0a053c0a01c3a9"},
		{message3("enum E { A = 1; } E e = 1; repeated E r = 2;"), `{"e":0,"r":["A",7]}`, "12020107"},
		{message3("google.protobuf.Value v = 1;"), `{"v":[null,1.0,{"a":true}]}`, "0a1e321c0a0208000a0911000000000000f03f0a0b2a090a070a016112022001"},
		{message3("google.protobuf.Any a = 1; int32 n = 2;"), `{"a":{"@type":"x/M","n":1},"n":0}`, "0a090a03782f4d12021001"},
		{message3("google.protobuf.FieldMask m = 1;"), `{"m":"aB,c"}`, "0a080a03615f620a0163"},
		{"message M { optional group G = 1 { required int32 a = 2; } }", `{"g":{"a":0}}`, "0b10000c"},
	} {
		codec := codecOf(t, c.schema)
		if got := hex.EncodeToString(must(codec.AppendBody(nil, []byte(c.json), console))(t)); got != c.hex {
			t.Errorf("%s encodes as %s, want %s", c.json, got, c.hex)
		}
		if got := string(must(codec.AppendJSON([]byte(">"), must(hex.DecodeString(c.hex))(t), console))(t)); got != ">"+c.json {
			t.Errorf("%s prints as %s, want %s", c.hex, got, c.json)
		}
	}
}

func TestDefaultsAndNames(t *testing.T) {
	codec := codecOf(t, `message M { optional int64 big_count = 1 [default = 0x10]; optional bytes raw = 2 [default = "\377"]; optional M next = 3; }`)
	body := must(codec.AppendBody(nil, []byte(`{"next":{"big_count":1e2,"raw":"_w"},"raw":null}`), console))(t)
	want := `{"big_count":"16","raw":"/w==","next":{"big_count":"100","raw":"/w=="}}`
	if got := string(must(codec.AppendJSON(nil, body, schemas.JSONOptions{ProtoNames: true}))(t)); got != want {
		t.Errorf("got %s", got)
	}
}

func wantRecordError(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*schemas.RecordError](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestErrorsNameTheField(t *testing.T) {
	codec := codecOf(t, everything)
	for text, want := range map[string]string{
		`{"list":[{},{"i":2147483648}]}`: "field list[1].i: expected a number that fits int32 but found 2147483648",
		`{"i":1.5}`:                      "field i: expected a number",
		`{"u":"1e999999999"}`:            "field u: expected a number",
		`{"f":1e39}`:                     "field f: expected a number that fits float",
		`{"next":{"nope":1}}`:            "field next.nope: t.All has no such field",
		`{"byId":{"x":{}}}`:              `field by_id["x"]: expected a number`,
		`{"byId":{},"by_id":{}}`:         "field by_id: the field is given under both",
		`{"text":"","other":{}}`:         "field other: only one field of the oneof choice",
		`{"e":"TWO"}`:                    "field e: expected a constant of the enum E",
		`{"at":"today"}`:                 "field at: expected a time",
		`{"packed":[null]}`:              "field packed[0]: expected",
		`[]`:                             "expected an object",
		`{} {}`:                          "not JSON",
	} {
		_, err := codec.AppendBody(nil, []byte(text), console)
		wantRecordError(t, err, want)
	}
	wantRecordError(t, codec.Validate([]byte("\x6a\x00\x6a\x03\x42\x01\xff")), "field list[1].s: the string is not UTF-8")
	wantRecordError(t, codec.Validate([]byte("\x42\xff\xff\xff\xff\x07")), "field s: the record ends")

	required := codecOf(t, "message M { optional N n = 1; } message N { required int32 a = 1; required int32 b = 2; }")
	wantRecordError(t, required.Validate([]byte("\x0a\x02\x08\x01")), "field n.b: the required field is missing")
	if err := required.Validate([]byte("\x0a\x02\x08\x01\x0a\x02\x10\x01")); err != nil {
		t.Errorf("a message in two parts: %v", err)
	}
}

func TestRecordLimits(t *testing.T) {
	codec := codecOf(t, everything)
	var chain []byte
	for range 999 {
		chain = protowire.AppendBytes([]byte{0x5a}, chain)
	}
	must(codec.AppendBody(nil, must(codec.AppendJSON(nil, chain, console))(t), console))(t)
	wantRecordError(t, codec.Validate(protowire.AppendBytes([]byte{0x5a}, chain)), "deeper than the limit of 1000")
	wantRecordError(t, codec.Validate(bytes.Repeat([]byte{0x6a, 0}, 1<<19)), "more memory than the limit")

	wordy := schemas.Source{Text: message3("repeated M list = 1; int32 " + strings.Repeat("n", 1000) + " = 2;")}
	small := must(protobuf.Format{}.Parse(wordy, schemas.ParseOptions{Limits: schemas.Limits{RecordBytes: 50000}}))(t)
	_, err := must(small.Codec(""))(t).AppendJSON(nil, bytes.Repeat([]byte{0x0a, 0}, 100), console)
	wantRecordError(t, err, "more memory than the limit")

	_, err = codecOf(t, "message M { required M m = 1; }").Sample(seeded())
	wantRecordError(t, err, "nest without end")
}

func TestSelect(t *testing.T) {
	s := parse(t, proto3+`message A {} message B { map<string, string> m = 1; message C { int32 c = 1; } message D { string d = 1; } }`)
	for payload, want := range map[string]string{
		"00": "A", "0200": "A", "0202": "B", "040200": "B.C", "040202": "B.D",
		"0402020a00": "B.D", // as Java counts
		"0402020801": "B.C", // as Go and Python do, with the map's entry
		"040204":     "B.D",
	} {
		if codec, _, err := s.Select(must(hex.DecodeString(payload))(t)); err != nil || codec.Name() != want {
			t.Errorf("%s: got %v, want %s", payload, err, want)
		}
	}
	for _, payload := range []string{"", "01", "02", "0201", "0204", "040206", "feffffffffffffffff01", "0280"} {
		_, _, err := s.Select(must(hex.DecodeString(payload))(t))
		wantRecordError(t, err, "index")
	}
	if got := hex.EncodeToString(must(s.Codec("B.D"))(t).Selector()); got != "040202" {
		t.Errorf("the selector of B.D is %s", got)
	}
}

func compiled(t testing.TB, text string) protoreflect.MessageDescriptor {
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"t.proto": text})}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}
	return must(compiler.Compile(t.Context(), "t.proto"))(t)[0].Messages().Get(0)
}

// FuzzRecord holds the codec to Go's own runtime, on descriptors from a compiler.
func FuzzRecord(f *testing.F) {
	s, descriptor, random := parse(f, everything), compiled(f, everything), seeded()
	codec := must(s.Codec(""))(f)
	for range 5 {
		f.Add(must(codec.Sample(random))(f))
	}
	f.Add([]byte("\x8a\x01\x02\x18\x01\x82\x01\x00\x8a\x01\x02\x20\x01"))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _, _ = s.Select(body)
		want := dynamicpb.NewMessage(descriptor)
		wantErr := proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, want)
		if err := codec.Validate(body); (err == nil) != (wantErr == nil) && !strings.Contains(fmt.Sprint(err), "limit") {
			t.Fatalf("Validate says %v, and the runtime %v", err, wantErr)
		}
		text, err := codec.AppendJSON(nil, body, console)
		wantText, wantErr := protojson.Marshal(want)
		if err != nil || wantErr != nil {
			return
		}
		got := dynamicpb.NewMessage(descriptor)
		if err := proto.Unmarshal(must(codec.AppendBody(nil, text, console))(t), got); err != nil {
			t.Fatal(err)
		}
		if gotText := must(protojson.Marshal(got))(t); !bytes.Equal(gotText, wantText) {
			t.Fatalf("through %s the record became\n%s\nand not\n%s", text, gotText, wantText)
		}
	})
}

func FuzzJSON(f *testing.F) {
	codec := codecOf(f, everything)
	f.Add(must(codec.AppendJSON(nil, must(codec.Sample(seeded()))(f), console))(f))
	f.Add([]byte(`{"doc":{"a":[1,null]},"flags":{"true":""},"count":"1"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if body, err := codec.AppendBody(nil, text, console); err == nil {
			if err := codec.Validate(body); err != nil {
				t.Fatal(err)
			}
		}
	})
}
