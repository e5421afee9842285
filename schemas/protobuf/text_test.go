package protobuf_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/protobuf"
)

const proto3 = "syntax = \"proto3\";\n"

func parse(t testing.TB, text string, references ...schemas.Reference) schemas.Schema {
	t.Helper()
	return must(protobuf.Format{}.Parse(schemas.Source{Text: text, References: references}, schemas.ParseOptions{}))(t)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func reference(path, text string, references ...schemas.Reference) schemas.Reference {
	return schemas.Reference{Name: path, Source: &schemas.Source{Text: text, References: references}}
}

// printCases maps each file in testdata to its sections.
func printCases(t testing.TB) map[string]map[string]string {
	cases := map[string]map[string]string{}
	for _, path := range must(filepath.Glob("testdata/*.txtar"))(t) {
		cases[path] = map[string]string{}
		for _, file := range txtar.Parse(must(os.ReadFile(path))(t)).Files {
			cases[path][file.Name] = string(file.Data)
		}
	}
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	return cases
}

func TestPrintedForms(t *testing.T) {
	for path, c := range printCases(t) {
		t.Run(path, func(t *testing.T) {
			s := parse(t, c["input"])
			saved := parse(t, "\ufeff\r\n"+strings.ReplaceAll(c["input"], "\n", "\r\n"))
			for _, form := range []struct{ name, got, want string }{
				{"canonical", s.Canonical(), c["canonical"]},
				{"canonical with a BOM and CRLF", saved.Canonical(), c["canonical"]},
				{"canonical with CR", parse(t, strings.ReplaceAll(c["input"], "\n", "\r")).Canonical(), c["canonical"]},
				{"canonical twice", parse(t, s.Canonical()).Canonical(), c["canonical"]},
				{"normalized", s.Normalized(), c["normalized"]},
				{"ignore_extensions", must(s.Render("ignore_extensions"))(t), c["ignore_extensions"]},
			} {
				if form.got != form.want {
					t.Errorf("%s:\n%s\nwant:\n%s", form.name, form.got, form.want)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"message {":                            `line 1, column 9: expected a message name but found "{"`,
		"edition = \"2024\";":                  "line 1, column 1: the edition",
		"syntax = \"proto4\";":                 `not proto2 or proto3`,
		"package a;\n" + proto3:                "line 2, column 1: syntax must be",
		"message A { int32 a = 1; }":           "line 1, column 13: a proto2 field needs",
		"message A {} enum A {}":               "line 1, column 14: A is defined twice",
		"message A {":                          `expected "}" but found the end of the text`,
		"/* é":                                 "line 1, column 1: the comment is never closed",
		"import \"a":                           "line 1, column 8: the string is never closed",
		"service S { rpc M (A) returns (A); }": "column 13: the type A is not defined",
		"extend A { optional int32 a = 1; }":   "the type A is not defined",
		"import \"b.proto\"; message A { optional B b = 1; }":                         `no reference supplies the import "b.proto"`,
		proto3 + "message A { required int32 a = 1; }":                                "line 2, column 13: proto3 has no required",
		proto3 + "message A { map<float, A> a = 1; }":                                 "line 2, column 17: a map's key",
		proto3 + "message A { int32 a = 4294967296; }":                                "line 2, column 23: expected a 32-bit integer",
		proto3 + "message A { int32 a = 1 }":                                          `line 2, column 25: expected ";"`,
		strings.Repeat("message A {", 1e5):                                            "limit of 256",
		"option a = " + strings.Repeat("[", 1e6):                                      "limit of 256",
		"option (a)" + strings.Repeat(".b", 1e6):                                      "limit of 256",
		"message A {" + strings.Repeat("map<bool,", 1e5):                              "limit of 256",
		"package " + strings.Repeat("a.", 1e5) + "a; message A { optional A a = 1; }": "128 MiB",
	} {
		_, err := protobuf.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})
		if _, ok := errors.AsType[*schemas.SyntaxError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestAcceptsWhatProtocWouldNot(t *testing.T) {
	for body, usable := range map[string]bool{
		"option (unknown).a = 1; int32 a = 1;":                        true,
		"reserved 1; int32 a = 1;":                                    true,
		"enum E { ONE = 1; } E e = 1;":                                true,
		"enum E { NONE = 0; } enum F { NONE = 0; } E e = 1; F f = 2;": true,
		"enum E { A = 0; B = 0; } E e = 1;":                           true,
		"int32 a = 1 [default = 5, packed = true];":                   true,
		"int32 a_b = 1; int32 aB = 2;":                                true,
		"google.type.Interval i = 1; confluent.type.Decimal d = 2;":   true,
		"repeated tagsEntry tags = 1; message tagsEntry { option map_entry = true; string key = 1; A value = 2; }": true,
		"int32 a = 1; int32 b = 1;":   false,
		"int32 a = 1; int32 a = 2;":   false,
		"oneof a { int32 a = 1; }":    true,
		"int32 a = 0;":                false,
		"map<string, Missing> m = 1;": false,
	} {
		text := proto3 + `import "unused.proto"; message A {` + body + "} message Other {}"
		s := parse(t, text)
		must(s.Codec("Other"))(t)
		_, codecErr := s.Codec("")
		_, strictErr := protobuf.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{ValidateFields: true})
		if (codecErr == nil) != usable || (strictErr == nil) != usable {
			t.Errorf("%s: codec: %v; with ValidateFields: %v; want usable = %v", body, codecErr, strictErr, usable)
		}
	}
}

func TestStoredSchemaWithUnknownTypeLoads(t *testing.T) {
	s := must(protobuf.Format{}.Parse(schemas.Source{Text: proto3 + "message A { B b = 1; }"}, schemas.ParseOptions{Lenient: true}))(t)
	if _, err := s.Codec(""); err == nil || !strings.Contains(err.Error(), "line 2, column 13: the type B is not defined") {
		t.Errorf("got %v", err)
	}
}

func TestDescriptorRoundTrip(t *testing.T) {
	s := parse(t, proto3+`package shop; import "confluent/meta.proto"; import "lid.proto"; option go_package = "x/shop";
		message Box { reserved 7 to 9; Lid lid = 1; optional bytes price = 2 [deprecated = true, (confluent.field_meta) = {
			doc: "net", params: [{value: "2", key: "scale"}, {key: "a", value: "b"}], tags: ["PII"]}, json_name = "p"];
			oneof size { int32 litres = 3; } }
		service Boxes { rpc Watch (Box) returns (stream Box); }`, reference("lid.proto", "package shop; message Lid {}"))
	encoded := must(s.Render("serialized"))(t)
	if got := parse(t, encoded+"\n", s.Source().References...).Canonical(); got != s.Canonical() {
		t.Errorf("got:\n%s\nwant:\n%s", got, s.Canonical())
	}
}

func TestDescriptorMatchesItsSourceOnceNormalized(t *testing.T) {
	s := parse(t, proto3+"package a; message M { map<string, N> by_name = 1; message N {} }")
	other := parse(t, must(s.Render("serialized"))(t))
	if !strings.Contains(other.Canonical(), "option map_entry = true;") || other.Normalized() != s.Normalized() {
		t.Errorf("got:\n%s\n%s", other.Canonical(), other.Normalized())
	}
}

func TestReferences(t *testing.T) {
	// Each level reaches the next by two paths, so a naive walk takes 2^60 steps.
	var level []schemas.Reference
	for i := range 60 {
		source := &schemas.Source{Text: fmt.Sprintf("message M%d {}", i), References: level}
		level = []schemas.Reference{{Name: fmt.Sprint("left", i), Source: source}, {Name: fmt.Sprint("right", i), Source: source}}
	}
	source := schemas.Source{Text: "message A { optional M0 m = 1; }", References: level}
	must(parse(t, source.Text, level...).Codec(""))(t)

	_, err := protobuf.Format{}.Parse(source, schemas.ParseOptions{Limits: schemas.Limits{References: 59}})
	if err == nil || !strings.Contains(err.Error(), "limit of 59") {
		t.Errorf("too many references: %v", err)
	}
	source.References = []schemas.Reference{reference("bad.proto", "\nmessage")}
	if _, err = (protobuf.Format{}).Parse(source, schemas.ParseOptions{}); err == nil || !strings.Contains(err.Error(), `"bad.proto": line 2`) {
		t.Errorf("a broken reference: %v", err)
	}
	if name := parse(t, `import public "b.proto";`, reference("b.proto", "package b; message B {}")).Name(); name != "b.B" {
		t.Errorf("a file that only re-exports is named %q", name)
	}
}

func TestNames(t *testing.T) {
	names := must(protobuf.Format{}.Names(`import "a.proto"; import public "b.proto"; import weak "c.proto"; import "google/type/money.proto";`))(t)
	if want := []string{"a.proto", "b.proto"}; !reflect.DeepEqual(names.Needed, want) {
		t.Errorf("got %v, want %v", names.Needed, want)
	}
}

func TestFields(t *testing.T) {
	got := parse(t, `message Order {
		// The key.
		required string id = 1; // Never empty.
		repeated Line lines = 2;
		map<string, Line> extra = 3;
		message Line { optional int32 count = 1 [default = 1]; }
	}`).Fields()
	want := []schemas.Field{
		{Name: "id", Path: "id", Type: "string", Required: true, Doc: "The key.\nNever empty."},
		{Name: "lines", Path: "lines", Type: "repeated Line"},
		{Name: "count", Path: "lines.count", Depth: 1, Type: "int32", Default: "1"},
		{Name: "extra", Path: "extra", Type: "map<string, Line>"},
		{Name: "count", Path: "extra.count", Depth: 1, Type: "int32", Default: "1"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

// FuzzParse holds that stored text can be read again, and prints as itself.
func FuzzParse(f *testing.F) {
	for _, c := range printCases(f) {
		f.Add(c["input"])
	}
	f.Add(must(parse(f, everything).Render("serialized"))(f))
	f.Fuzz(func(t *testing.T, text string) {
		s, err := protobuf.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})
		if err != nil {
			return
		}
		if again := parse(t, s.Canonical()).Canonical(); again != s.Canonical() {
			t.Fatalf("printed as\n%s\nand then as\n%s", s.Canonical(), again)
		}
		must(protobuf.Format{}.Parse(schemas.Source{Text: s.Normalized()}, schemas.ParseOptions{Lenient: true}))(t)
		s.Fields()
		_, _ = s.Render("serialized")
		if codec, err := s.Codec(""); err == nil {
			if body, err := codec.Sample(seeded()); err == nil {
				must(codec.AppendJSON(nil, body, schemas.JSONOptions{}))(t)
			}
		}
	})
}
