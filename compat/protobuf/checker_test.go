package protobuf_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kanon/kanon/compat"
	rules "github.com/kanon/kanon/compat/protobuf"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/protobuf"
)

func p2(body string) string { return "message M {" + body + "}" }
func p3(body string) string { return `syntax = "proto3";` + p2(body) }

func parse(t testing.TB, text string, imports ...string) schemas.Schema {
	t.Helper()
	source := schemas.Source{Text: text}
	for i, text := range imports {
		source.References = append(source.References, schemas.Reference{Name: fmt.Sprint(i), Source: &schemas.Source{Text: text}})
	}
	s, err := protobuf.Format{}.Parse(source, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func explain(t testing.TB, old, proposed schemas.Schema, level compat.Level) compat.Report {
	t.Helper()
	report, err := compat.Explain(rules.Checker{}, proposed, []compat.Version{{Schema: old}}, compat.Options{Level: level, Strict: true})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestFindings(t *testing.T) {
	for _, cells := range fixture.Rows(t, 5, "compat", "protobuf.txt") {
		refused, finding, words := cells[2] == "refused", cells[3], cells[4]
		t.Run(finding, func(t *testing.T) {
			old, proposed := parse(t, cells[0]), parse(t, cells[1])
			if refusals, _ := (rules.Checker{}).Compare(compat.Comparison{Reader: proposed, Writer: old}); (len(refusals) > 0) != refused {
				t.Errorf("Compare gave %v", refusals)
			}
			report := explain(t, old, proposed, compat.Backward)
			if report.Compatible {
				t.Fatal("no finding")
			}
			f := report.Findings[0]
			shown := f.NoExample
			if f.Example != nil {
				shown = f.Example.JSON + " " + f.Example.Outcome
			}
			if f.Rule+" "+f.Path != finding || !strings.Contains(shown, words) || f.Fix == "" || f.Line == 0 || strings.Contains(f.Message, "%!") {
				t.Errorf("got %+v showing %s, want it to show %q", f, shown, words)
			}
		})
	}
}

func TestOrdinaryChangesGiveNoWarning(t *testing.T) {
	for _, c := range [][2]string{
		{p3("int32 a = 1;"), p3("int32 renamed = 1; string added = 2;")},
		{p3("int32 a = 1; int32 b = 2;"), p3("int32 a = 1; reserved 2; reserved \"b\";")},
		{p3("int32 a = 1;"), p3("reserved 1; string a = 2;")},
		{p3("int32 a = 1;"), p3("optional int32 a = 1;")},
		{p3("int32 a = 1;"), p3("oneof o { int32 a = 1; }")},
		{p3("E e = 1; enum E { A = 0; B = 1; }"), p3("E e = 1; enum E { A = 0; RENAMED = 1; ADDED = 2; }")},
		{p3("E e = 1; enum E { E_NONE = 0; E_ON = 1; }"), p3("F e = 1; enum F { F_NONE = 0; F_ON = 1; }")},
		{p3("repeated int32 a = 1;"), p3("repeated int32 a = 1 [packed = false]; map<string, M> m = 2;")},
	} {
		if report := explain(t, parse(t, c[0]), parse(t, c[1]), compat.Full); !report.Compatible {
			t.Errorf("%s to %s: %+v", c[0], c[1], report.Findings)
		}
	}
}

func TestChangeInAnImport(t *testing.T) {
	const text = "import '0';\nmessage M {\n  map<string, lib.N> n = 1;\n}"
	const library = "package lib; message N { optional N next = 1; optional %s a = 2; }"
	report := explain(t, parse(t, text, fmt.Sprintf(library, "int32")), parse(t, text, fmt.Sprintf(library, "string")), compat.Backward)
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprint(f.Rule, " ", f.Path, " ", f.Line, " ", f.Example.JSON))
	}
	if want := `[FIELD_SCALAR_KIND_CHANGED #/N/2 3 {"n":{"":{"a":1}}} FIELD_NAMED_TYPE_CHANGED #/M/1 3 {"n":{"":{"a":1}}}]`; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
	if fix := report.Findings[1].Fix; !strings.Contains(fix, "inside the imported message") {
		t.Errorf("the fix is %q", fix)
	}
}

func TestARenumberedMemberGetsItsNumberBack(t *testing.T) {
	old := p3("oneof o { int32 a = 1; int32 b = 2; }")
	if got := explain(t, parse(t, old), parse(t, p3("oneof o { int32 a = 1; int32 b = 3; }")), compat.Backward).Repaired; got != old {
		t.Errorf("got the repair %q", got)
	}
}

func TestBranchingImportsAreComparedOnce(t *testing.T) {
	var library strings.Builder
	for i := range 100 {
		fmt.Fprintf(&library, "message N%d { optional N%d a = 1; optional N%[2]d b = 2; }", i, (i+1)%100)
	}
	text := p2("optional N0 n = 1;")
	if report := explain(t, parse(t, text, library.String()), parse(t, text, library.String()), compat.Full); !report.Compatible {
		t.Errorf("got %+v", report.Findings)
	}
}

func TestRepairKeepsTheText(t *testing.T) {
	const old = `package shop;
message Order {
  reserved 4;
  required string id = 1;
  optional int64 total = 2;
  oneof pay {
    string card = 5;
    string iban = 6;
  }
}
message Gone {}
`
	const proposed = `package store; // moved
message Order {
  optional string total = 2; // in cents
  required bool gift = 3;
  oneof pay {
    string card = 5; // masked
  }
  optional string note = 4;
}
`
	const want = `package shop; // moved
message Order {
  optional int64 total = 2; // in cents
  optional bool gift = 3;
  oneof pay {
    string card = 5; // masked
    string iban = 6;
  }
  optional string note = 7;
  required string id = 1;
}

message Gone {}
`
	for _, newline := range []string{"\n", "\r\n"} {
		report := explain(t, parse(t, old), parse(t, strings.ReplaceAll(proposed, "\n", newline)), compat.Backward)
		if report.Repaired != strings.ReplaceAll(want, "\n", newline) {
			t.Errorf("got:\n%s", report.Repaired)
		}
		if f := report.Findings[2]; f.Position != (schemas.Position{Line: 3, Column: 3}) {
			t.Errorf("%s is at %v", f.Path, f.Position)
		}
	}
}

func TestVerbose(t *testing.T) {
	f := explain(t, parse(t, p3("int32 a = 1;")), parse(t, p3("string a = 1;")), compat.Forward).Findings[0]
	const want = `{errorType:"FIELD_SCALAR_KIND_CHANGED", description:"The kind of a SCALAR field at path '#/M/1' in the old schema does not match its kind in the new schema"}`
	if got := (rules.Checker{}).Verbose(f); got != want {
		t.Errorf("got %s", got)
	}
}

func TestProbe(t *testing.T) {
	writer := parse(t, p3("int64 a = 1; string dropped = 2;")+"message Other {}")
	probe, err := rules.Checker{}.Probe(parse(t, p3("int32 a = 1;")), writer)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{"\x00", "\x08\x01\x12\x01a", "<nil>"},
		{"\x00", "\x08\x81\x80\x80\x80\x10", "the field a is written as 4294967297 and read as 1"},
		{"\x02\x02", "", "the reader has no message Other"},
	} {
		if got := fmt.Sprint(probe([]byte(c[0]), []byte(c[1]))); got != c[2] {
			t.Errorf("%x: got %s, want %s", c[1], got, c[2])
		}
	}
}

func FuzzExplain(f *testing.F) {
	f.Add(p3("map<int32, M> a = 1; oneof o { int64 b = 2; E c = 3; } enum E { A = 0; }"), p2("repeated M a = 1; required bool b = 2; optional group C = 3 {}"))
	f.Fuzz(func(t *testing.T, old, proposed string) {
		var both []schemas.Schema
		for _, text := range []string{old, proposed} {
			s, err := protobuf.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{Lenient: true})
			if err != nil {
				return
			}
			both = append(both, s)
		}
		for _, f := range explain(t, both[0], both[1], compat.Full).Findings {
			if (f.Example == nil) == (f.NoExample == "") {
				t.Fatalf("want an example or a reason: %+v", f)
			}
		}
	})
}
