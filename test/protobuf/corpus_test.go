package protobuf

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/compat"
	rules "github.com/kanon/kanon/compat/protobuf"
	"github.com/kanon/kanon/schemas"
	format "github.com/kanon/kanon/schemas/protobuf"
	"github.com/kanon/kanon/test/internal/kanontest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readLines[T any](t *testing.T, pattern string) (all []T) {
	for _, path := range must(filepath.Glob(filepath.Join(kanontest.Shared(t, "conformance"), pattern))) {
		for line := range strings.Lines(string(must(os.ReadFile(path)))) {
			var item T
			if err := json.Unmarshal([]byte(line), &item); err != nil {
				t.Fatal(err)
			}
			all = append(all, item)
		}
	}
	if len(all) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return all
}

type reference struct {
	Name, Subject, Schema string
	References            []reference
}

func source(text string, references []reference) schemas.Source {
	s := schemas.Source{Text: text}
	for _, r := range references {
		s.References = append(s.References, schemas.Reference{Name: r.Name, Subject: r.Subject, Source: new(source(r.Schema, r.References))})
	}
	return s
}

func parse(text string, references []reference) schemas.Schema {
	return must(format.Format{}.Parse(source(text, references), schemas.ParseOptions{}))
}

// compile gives a schema's file as protoc would, or an error if it would not.
func compile(t *testing.T, s schemas.Schema) (protoreflect.FileDescriptor, error) {
	texts := map[string]string{"root.proto": s.Source().Text}
	for _, r := range s.Source().References {
		texts[r.Name] = r.Source.Text
	}
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(texts)}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}).Compile(t.Context(), "root.proto")
	if err != nil {
		return nil, err
	}
	return files[0], nil
}

func messageIn(file protoreflect.FileDescriptor, localName string) (m protoreflect.MessageDescriptor) {
	for name := range strings.SplitSeq(localName, ".") {
		if m == nil {
			m = file.Messages().ByName(protoreflect.Name(name))
		} else {
			m = m.Messages().ByName(protoreflect.Name(name))
		}
	}
	return m
}

// flatten lists a record's values by field number or, with names, as people see them.
func flatten(m protoreflect.Message, names bool) (lines []string) {
	for f, v := range m.Range {
		add := func(place any, f protoreflect.FieldDescriptor, v protoreflect.Value) {
			text := fmt.Sprint(v.Interface())
			switch {
			case f.Message() != nil:
				text = fmt.Sprint(flatten(v.Message(), names))
			case f.Kind() == protoreflect.BytesKind:
				text = fmt.Sprintf("%q", v.Bytes())
			case f.Kind() == protoreflect.StringKind:
				text = fmt.Sprintf("%q", strings.ToValidUTF8(v.String(), "?"))
			case f.Kind() == protoreflect.BoolKind:
				text = map[bool]string{false: "0", true: "1"}[v.Bool()]
			case f.Enum() != nil && (names || f.Enum().IsClosed()):
				if constant := f.Enum().Values().ByNumber(v.Enum()); constant == nil {
					text = "unknown"
				} else if names {
					text = string(constant.Name())
				}
			}
			lines = append(lines, fmt.Sprint(place, "=", text))
		}
		place := fmt.Sprint(f.Number())
		if names {
			place = string(f.Name())
		}
		switch {
		case f.IsMap():
			for key, v := range v.Map().Range {
				add(fmt.Sprintf("%s[%#v]", place, key.Interface()), f.MapValue(), v)
			}
		case f.IsList():
			for i := range v.List().Len() {
				add(place, f, v.List().Get(i))
			}
		default:
			add(place, f, v)
		}
	}
	slices.Sort(lines)
	return lines
}

// defaults gives the default of the field that an outcome names.
func defaults(m protoreflect.MessageDescriptor, outcome string) string {
	var f protoreflect.FieldDescriptor
	for name := range strings.SplitSeq(strings.Fields(outcome)[2], ".") {
		f = m.Fields().ByName(protoreflect.Name(name))
		m = f.Message()
	}
	return f.Default().String()
}

// confirm checks a counterexample, and reports false if protoc refuses a schema.
func confirm(t *testing.T, f compat.Finding, writer, reader schemas.Schema) bool {
	writerFile, writerErr := compile(t, writer)
	readerFile, readerErr := compile(t, reader)
	if writerErr != nil || readerErr != nil {
		t.Logf("not confirmed: %v, %v", writerErr, readerErr)
		return false
	}
	name, body := strings.TrimPrefix(f.Example.Message, string(writerFile.Package())+"."), must(hex.DecodeString(f.Example.Hex))
	written, shown := dynamicpb.NewMessage(messageIn(writerFile, name)), dynamicpb.NewMessage(messageIn(writerFile, name))
	if proto.Unmarshal(body, written) != nil || protojson.Unmarshal([]byte(f.Example.JSON), shown) != nil || !slices.Equal(flatten(written, true), flatten(shown, true)) {
		t.Errorf("%+v is not one valid record of the writer", f.Example)
	}
	read := dynamicpb.NewMessage(messageIn(readerFile, name))
	failed := proto.Unmarshal(body, read) != nil
	names := f.Severity == compat.Warning || strings.Contains(f.Example.Outcome, "as that of")
	switch {
	case failed != (strings.HasPrefix(f.Example.Outcome, "The reader fails") || strings.Contains(f.Example.Outcome, "also refuses")):
		t.Errorf("%+v: the reader's failure is %v", f.Example, failed)
	case strings.Contains(f.Example.Outcome, "is unset, which means"):
		if defaults(written.Descriptor(), f.Example.Outcome) == defaults(read.Descriptor(), f.Example.Outcome) {
			t.Errorf("%+v: the defaults are the same", f.Example)
		}
	case !failed && slices.Equal(flatten(written, names), flatten(read, names)):
		t.Errorf("%+v is read correctly", f.Example)
	}
	return true
}

// knownSafe reports whether a refusal is of a kind that is safe for the bytes: a
// renamed or deleted message or package, a wider label, a message read as bytes, or
// a map read as a list.
func knownSafe(f compat.Finding) bool {
	kinds := []string{"MESSAGE_REMOVED", "PACKAGE_CHANGED", "FIELD_NAMED_TYPE_CHANGED", "FIELD_NUMERIC_LABEL_CHANGED", "FIELD_KIND_CHANGED"}
	return slices.Contains(kinds, f.Rule) && strings.HasPrefix(f.NoExample, "None exists")
}

func TestVerdictsAndCounterexamples(t *testing.T) {
	type pair struct {
		Name, Old, New    string
		References        struct{ Old, New []reference }
		Backward, Forward *bool
	}
	counts := map[string]int{}
	for _, p := range readLines[pair](t, "compat/protobuf*.jsonl") {
		old, proposed := parse(p.Old, p.References.Old), parse(p.New, p.References.New)
		for level, want := range map[compat.Level]*bool{compat.Backward: p.Backward, compat.Forward: p.Forward} {
			if want == nil {
				continue
			}
			t.Run(p.Name+"/"+string(level), func(t *testing.T) {
				report := must(compat.Explain(rules.Checker{}, proposed, []compat.Version{{Schema: old}}, compat.Options{Level: level}))
				if report.Compatible != *want {
					t.Errorf("got %+v", report)
				}
				writer, reader := old, proposed
				if level == compat.Forward {
					writer, reader = proposed, old
				}
				shown, safe := false, true
				for _, f := range report.Findings {
					confirmed := f.Example != nil && confirm(t, f, writer, reader)
					if f.Severity == compat.Error {
						shown, safe = shown || confirmed, safe && knownSafe(f)
					} else {
						counts["warning "+f.Rule]++
					}
					if !confirmed && !knownSafe(f) {
						t.Logf("%s %s: %s", f.Rule, f.Path, f.NoExample)
					}
				}
				for what, holds := range map[string]bool{"directions": true, "refused": !*want, "shown": shown, "safe": !*want && safe, "repaired": report.Repaired != ""} {
					if holds {
						counts[what]++
					}
				}
			})
		}
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%s: %d", what, counts[what])
	}
	if unsafe := counts["refused"] - counts["safe"]; counts["shown"]*10 < unsafe*9 {
		t.Errorf("only %d of %d refusals have a confirmed counterexample", counts["shown"], unsafe)
	}
}
