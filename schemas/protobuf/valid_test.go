package protobuf_test

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/protobuf"
)

const (
	edition = `edition = "2023"; `
	withAny = `syntax = "proto3"; import "google/protobuf/any.proto"; import "other.proto"; message M { google.protobuf.Any a = 1; }`
)

// withOther parses a text that may import other.proto.
func withOther(text, other string) (schemas.Schema, error) {
	references := []schemas.Reference{{Name: "other.proto", Source: &schemas.Source{Text: other}}}
	return protobuf.Format{}.Parse(schemas.Source{Text: text, References: references}, schemas.ParseOptions{})
}

func faultInput(t *testing.T, path ...string) string {
	t.Helper()
	return fixture.Read(t, append([]string{"faults"}, path...)...)
}

// Each file is valid for protoc. Its stored text must be too, and must convert the record both ways.
func TestValidFilesRoundTrip(t *testing.T) {
	for _, c := range []struct{ text, other, json, hex string }{
		{faultInput(t, "proto-editions", "box.proto"), "", `{"n":0}`, "0800"},
		{edition + `message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; }`, "", `{"b":0}`, ""},
		{edition + `option features = { message_encoding: DELIMITED }; message M { M a = 1; map<bool, M> b = 2; }`, "", `{"a":{"b":{}},"b":{"true":{"b":{}}}}`, "0b0c120408011200"},
		{edition + `message M { repeated int32 a = 1; repeated int32 b = 010 [features.repeated_field_encoding = EXPANDED]; reserved c, d; reserved 9; }`, "", `{"a":[1],"b":[1]}`, "0a01014001"},
		{edition + `import "google/protobuf/go_features.proto"; option features.(pb.go).legacy_unmarshal_json_enum = true;
			message M { E e = 1; bytes b = 2 [default = "\0\u00e9"]; double d = 3 [default = 1.0005e+1]; }
			enum E { option features.enum_type = CLOSED; B = 2; A = 1; }`, "", `{"e":"A"}`, "0801"},
		{`syntax = "proto3"; import "other.proto"; message M { E e = 1; }`, edition + `enum E { A = 0; B = 1; }`, `{"e":"B"}`, "0801"},

		{`message M { optional group G = 1 [deprecated = true] { oneof o { int32 n = 4; group H = 2 { optional E e = 3; } } enum E { A = 1; } } }`, "", `{"g":{"h":{"e":"A"}}}`, "0b131801140c"},
		{`package a . b; message M { optional map m = 1; optional a. b .M n = 2; optional float f = 3 [default = - 1e+2]; } message map {}`, "", `{"m":{},"f":1.0}`, "0a001d0000803f"},
		{`import "other.proto"; option (o) = { o < n: 1 > r [ { n: 2 } ] }; message M {}`,
			`import "google/protobuf/descriptor.proto"; message O { optional O o = 1; repeated O r = 2; optional int32 n = 3; } extend google.protobuf.FileOptions { optional O o = 5000; }`, `{}`, ""},

		{`package p; message M { extensions 5 to 9; extend M { repeated M m = 6; } } extend M { optional int32 n = 5; optional int32 unset = 7; }`, "", `{"[p.n]":0,"[p.M.m]":[{}]}`, "28003200"},
		{`import "other.proto"; message M { optional B b = 1; } extend B { optional M m = 5; }`, `message B { extensions 5; }`, `{"b":{"[m]":{}}}`, "0a022a00"},
		{faultInput(t, "proto-any", "envelope.proto"), "", `{"body":{"@type":"x/a.B","@value":"CAE="}}`, "0a0b0a05782f612e4212020801"},
		{withAny, `syntax = "proto3"; package a; message B { int32 n = 1; }`, `{"a":{"@type":"x/a.B","n":1}}`, "0a0b0a05782f612e4212020801"},
		{withAny, `package a;`, `{"a":{"@type":"/google.type.Date","year":0,"month":0,"day":0}}`, "0a130a11" + hex.EncodeToString([]byte("/google.type.Date"))},
	} {
		written, err := withOther(c.text, c.other)
		if err != nil {
			t.Errorf("%s: %v", c.text, err)
			continue
		}
		for normalize, text := range map[bool]string{false: written.Canonical(), true: written.Normalized()} {
			if warnings := written.(schemas.Warner).Warnings(normalize); warnings != nil {
				t.Errorf("%s: %v", text, warnings)
			}
			stored, err := withOther(text, c.other)
			if err != nil || stored.Canonical() != text {
				t.Fatalf("%s does not load as itself: %v", text, err)
			}
			codec, err := stored.Codec("")
			if err != nil {
				t.Fatalf("%s: %v", text, err)
			}
			body, _ := hex.DecodeString(c.hex)
			printed, printErr := codec.AppendJSON(nil, body, schemas.JSONOptions{})
			encoded, encodeErr := codec.AppendBody(nil, []byte(c.json), schemas.JSONOptions{})
			if string(printed) != c.json || hex.EncodeToString(encoded) != c.hex {
				t.Errorf("%s: got %s (%v) and %x (%v)", text, printed, printErr, encoded, encodeErr)
			}
		}
	}
}

func TestEditionsMustCompile(t *testing.T) {
	for text, want := range map[string]string{
		`edition = "2024";`: `the edition "2024" is not supported; only 2023 is`,
		"\ufeff" + edition + "message M {\n\toptional int32 a = 1; }":           "line 2, column 2: field M.a: label 'optional' is not allowed",
		edition + `message M { M a = 1 [features.field_presence = IMPLICIT]; }`: "implicit presence",
		edition + `import "missing.proto";`:                                     `no reference supplies the import "missing.proto"`,
	} {
		if _, err := withOther(text, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	descriptor, _ := proto.Marshal(&descriptorpb.FileDescriptorProto{Package: new("p"), Syntax: new("editions"), Edition: descriptorpb.Edition_EDITION_2023.Enum()})
	user := strings.Replace(faultInput(t, "normalize-breaks-imported-option", "user.proto"), "rules.proto", "other.proto", 1)
	options := faultInput(t, "normalize-breaks-imported-option", "rules.proto")
	for _, c := range []struct {
		text, other string
		normalize   bool
		want        string
		line        int
	}{
		{"message M { reserved 1;\noptional int32 a = 1; }", "", false, "PROTOC_REFUSES", 2},
		{`import "missing.proto";`, "", false, `no reference supplies the import "missing.proto"`, 1},
		{`import "other.proto";`, `enum A { X = 0; } enum B { X = 0; }`, false, `in reference "other.proto": line 1`, 0},
		{user, options, false, "", 0},
		{user, options, true, "its normalized text", 0},
		{`message M { optional bytes a = 1 [default = "abc"]; }`, "", false, "its stored text", 0},
		{`message M { optional int32 a = 010; }`, "", false, "M.a is missing or has another number", 0},
		{base64.StdEncoding.EncodeToString(descriptor), "", false, "stored as proto2", 0},
		{"message M {} //" + strings.Repeat(" ", 1<<20), "", false, "PROTOC_NOT_RUN", 0},
	} {
		schema, err := withOther(c.text, c.other)
		if err != nil {
			t.Fatal(err)
		}
		var got schemas.Warning
		if warnings := schema.(schemas.Warner).Warnings(c.normalize); warnings != nil {
			got = warnings[0]
		}
		if !strings.Contains(got.Rule+got.Message, c.want) || (got.Rule == "") != (c.want == "") || got.Line != c.line {
			t.Errorf("%.100s: got %+v", c.text, got)
		}
	}
}

// The grammar of valid files must not take away what Confluent's own reprint can hold.
func TestOddStoredTextStillLoads(t *testing.T) {
	for _, text := range []string{`message M { optional bytes a = 1 [default = "-"]; }`, `option (o) = { .: 1 a.: 2 };`} {
		written, err := withOther(text, "")
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if stored, err := withOther(written.Canonical(), ""); err != nil || stored.Canonical() != written.Canonical() {
			t.Errorf("%s does not load as itself: %v", written.Canonical(), err)
		}
	}
}
