package protorecord_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kanon/kanon/internal/format/proto/protorecord"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/internal/testkit/jsontest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/protobuf"
)

var texts = []string{
	`syntax = "proto3";
	message M {
	  double d = 1; float f = 2; int32 i = 3; uint64 u = 4; sint32 z = 5; sfixed64 x = 6; bool b = 7; string s = 8; bytes y = 9;
	  E e = 10; M next = 11; repeated sint64 packed = 12; repeated string words = 13; map<int32, M> by_id = 14; map<bool, string> flags = 15;
	  oneof choice { string text = 16; M other = 17; }
	  optional fixed32 maybe = 3000; map<string, E> tags = 18;
	  enum E { ZERO = 0; ONE = 1; }
	}`,
	`syntax = "proto3";
	message M {
	  google.protobuf.Timestamp at = 1; repeated google.protobuf.Duration took = 2; google.protobuf.Int64Value count = 3;
	  oneof rare { google.protobuf.Value v = 4; google.protobuf.Any any = 5; google.protobuf.NullValue none = 6; string s = 7; }
	  repeated M list = 8;
	}`,
	`message M {
	  required int32 a = 1; optional string b = 2 [default = "x", json_name = "c"]; optional int64 c = 3 [json_name = "d"];
	  repeated group G = 4 { required bool on = 5; optional M m = 6; }
	  repeated int32 loose = 7; repeated double tight = 8 [packed = true]; map<string, M> m = 9;
	  extensions 100 to 200;
	}
	extend M { optional int32 more = 100; }`,
	`edition = "2023";
	message M { int32 a = 1 [features.field_presence = IMPLICIT]; string s = 2; M m = 3 [features.message_encoding = DELIMITED]; repeated int32 r = 4; }`,
}

// tight holds limits that the samples often reach.
var tight = []schemas.Limits{{RecordDepth: 2}, {RecordDepth: 3}, {RecordDepth: 4}, {RecordBytes: 700}, {RecordBytes: 30_000}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func planOf(text string, limits schemas.Limits) *protorecord.Plan {
	schema := must(protobuf.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{Limits: limits, Lenient: true}))
	return protorecord.Of(must(schema.Codec("")))
}

// plansOf returns a schema's plan under the default limits, and then under tight ones.
func plansOf(text string) []*protorecord.Plan {
	plans := []*protorecord.Plan{planOf(text, schemas.Limits{})}
	for _, limits := range tight {
		plans = append(plans, planOf(text, limits))
	}
	return plans
}

// checkEncoding reports whether a text is streamed. Either way the outcome must be the tree's.
func checkEncoding(t *testing.T, p *protorecord.Plan, text []byte) bool {
	t.Helper()
	got, err := p.AppendBody([]byte(">"), text)
	want, wantErr := protorecord.EncodeTree(p, []byte(">"), text)
	if !bytes.Equal(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Fatalf("%s gives %x, %v, but its tree gives %x, %v", text, got, err, want, wantErr)
	}
	_, streamed := protorecord.Stream(p, nil, text)
	return streamed
}

// checkPrinting does the same for a record.
func checkPrinting(t *testing.T, p *protorecord.Plan, body []byte) bool {
	t.Helper()
	protoNames := len(body)%2 == 0
	got, streamed := protorecord.PrintStreamed(p, []byte(">"), body, protoNames)
	want, err := protorecord.PrintGathered(p, []byte(">"), body, protoNames)
	if streamed && (err != nil || !bytes.Equal(got, want)) {
		t.Fatalf("%x streams as\n%s\nbut is gathered as\n%s, %v", body, got, want, err)
	}
	return streamed
}

// disturb drops, repeats, swaps or damages some fields of a record, at any depth.
func disturb(random *rand.Rand, body []byte) []byte {
	var fields [][]byte
	for rest := body; len(rest) > 0; {
		number, wireType, size := protowire.ConsumeField(rest)
		if size < 0 {
			return body
		}
		field := slices.Clone(rest[:size])
		rest = rest[size:]
		if wireType == protowire.BytesType && random.IntN(3) == 0 {
			content, _ := protowire.ConsumeBytes(field[protowire.SizeTag(number):])
			field = protowire.AppendBytes(protowire.AppendTag(nil, number, wireType), disturb(random, content))
		}
		switch random.IntN(40) {
		case 0:
		case 1:
			fields = append(fields, field, field)
		case 2:
			fields = slices.Insert(fields, random.IntN(len(fields)+1), field)
		case 3:
			field[random.IntN(len(field))] = byte(random.Uint32())
			fallthrough
		default:
			fields = append(fields, field)
		}
	}
	return slices.Concat(fields...)
}

func TestStreamingAgreesWithThePlainWays(t *testing.T) {
	const samples = 100
	random := rand.New(rand.NewPCG(1, 2))
	for _, schema := range texts {
		plans, encoded, printed := plansOf(schema), 0, 0
		for range samples {
			body := must(plans[0].Sample(random))
			text := must(plans[0].AppendJSON(nil, body, random.IntN(2) == 0))
			for _, p := range plans {
				checkEncoding(t, p, text)
				checkPrinting(t, p, body)
			}
			for range 4 {
				if checkEncoding(t, plans[0], jsontest.Vary(random, text)) {
					encoded++
				}
				if checkPrinting(t, plans[0], disturb(random, body)) {
					printed++
				}
			}
		}
		if encoded < samples/2 || printed < samples/2 {
			t.Errorf("only %d texts and %d records were streamed of %s", encoded, printed, schema)
		}
	}
}

func TestUsualRecordsAreStreamed(t *testing.T) {
	for _, name := range []string{"order", "position", "wide"} {
		p, text := planOf(fixture.Read(t, "bench", name+".proto"), schemas.Limits{}), []byte(fixture.Read(t, "bench", name+".json"))
		if !checkEncoding(t, p, text) || !checkPrinting(t, p, must(p.AppendBody(nil, text))) {
			t.Errorf("%s is not streamed", name)
		}
	}
}

func TestStreamingDamagedInput(t *testing.T) {
	p, text := planOf(fixture.Read(t, "bench", "order.proto"), schemas.Limits{}), []byte(fixture.Read(t, "bench", "order.json"))
	for damaged := range jsontest.Damaged(text) {
		checkEncoding(t, p, damaged)
	}
	for damaged := range jsontest.Damaged(must(p.AppendBody(nil, text))) {
		checkPrinting(t, p, damaged)
	}
}

func TestTwoFieldsOfAOneofAreNotStreamed(t *testing.T) {
	p := planOf(texts[0], schemas.Limits{})
	if checkEncoding(t, p, []byte(`{"text":"","other":{}}`)) || checkPrinting(t, p, []byte("\x82\x01\x00\x8a\x01\x00")) {
		t.Error("both were streamed")
	}
}

// FuzzStreaming takes its input as a text and as a record.
func FuzzStreaming(f *testing.F) {
	var plans []*protorecord.Plan
	random := rand.New(rand.NewPCG(1, 2))
	for _, schema := range texts {
		own := plansOf(schema)
		for range 4 {
			body := must(own[0].Sample(random))
			f.Add(uint8(len(plans)), body)
			f.Add(uint8(len(plans)), must(own[0].AppendJSON(nil, body, false)))
		}
		plans = append(plans, own...)
	}
	f.Fuzz(func(t *testing.T, choice uint8, input []byte) {
		p := plans[int(choice)%len(plans)]
		checkEncoding(t, p, input)
		checkPrinting(t, p, input)
	})
}
