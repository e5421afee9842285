package protobuf_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/compat"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// sketch is a schema as a few choices, so that a change is another choice.
type sketch struct {
	proto3    bool
	fields    [5]struct{ label, kind string }
	constants string
}

func (s *sketch) change(random *rand.Rand, i int) {
	switch f := &s.fields[i]; random.IntN(8) {
	case 0:
		s.constants = pick(random, "A = 0; B = 1;", "A = 0; B = 1; C = -2;", "A = 0; C = 5;")
	case 1, 2, 3:
		f.label = pick(random, "optional", "optional", "repeated", "required", "oneof", "oneof", "map", "")
	default:
		f.kind = pick(random, "int32", "int64", "uint32", "uint64", "bool", "E", "sint32", "sint64", "fixed32", "sfixed32", "double", "string", "bytes", "N")
	}
}

func (s *sketch) text() string {
	var plain, oneof, inner strings.Builder
	for i, f := range s.fields {
		out, declared := &plain, fmt.Sprintf("%s f%d = %d;", f.kind, i, i+1)
		if i == 0 {
			out = &inner
		}
		switch {
		case f.label == "" || f.kind == "" || i == 0 && f.kind == "N":
		case f.label == "oneof" && i > 0:
			oneof.WriteString(declared)
		case f.label == "map":
			fmt.Fprintf(out, "map<string, %s> f%d = %d;", f.kind, i, i+1)
		case f.label == "repeated" || !s.proto3 && f.label != "oneof":
			out.WriteString(f.label + " " + declared)
		case s.proto3:
			out.WriteString(declared)
		}
	}
	if oneof.Len() > 0 {
		plain.WriteString("oneof o {" + oneof.String() + "}")
	}
	return fmt.Sprintf("syntax = %q; message M {%s} message N {%s} enum E {%s}", map[bool]string{true: "proto3", false: "proto2"}[s.proto3], &plain, &inner, s.constants)
}

func compile(t *testing.T, text string) protoreflect.MessageDescriptor {
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"a": text})}}
	files, err := compiler.Compile(t.Context(), "a")
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return files[0].Messages().Get(0)
}

func randomValue(random *rand.Rand, f protoreflect.FieldDescriptor) protoreflect.Value {
	n := pick[int64](random, 0, 1, 2, -1, math.MaxInt32, math.MinInt32, math.MaxInt64, random.Int64())
	switch f.Kind() {
	case protoreflect.MessageKind:
		return protoreflect.ValueOf(randomRecord(random, f.Message()))
	case protoreflect.EnumKind:
		return protoreflect.ValueOf(f.Enum().Values().Get(random.IntN(f.Enum().Values().Len())).Number())
	}
	return protoreflect.ValueOf(map[string]any{
		"int32": int32(n), "sint32": int32(n), "sfixed32": int32(n), "int64": n, "sint64": n, "uint32": uint32(n), "fixed32": uint32(n),
		"uint64": uint64(n), "bool": n > 0, "double": float64(n), "string": pick(random, "", "é"), "bytes": []byte{byte(n)},
	}[f.Kind().String()])
}

func randomRecord(random *rand.Rand, d protoreflect.MessageDescriptor) protoreflect.Message {
	m := dynamicpb.NewMessage(d)
	for i := range d.Fields().Len() {
		f := d.Fields().Get(i)
		count := random.IntN(3)
		if f.Cardinality() == protoreflect.Required {
			count = 1
		}
		for n := range count {
			switch {
			case f.IsMap():
				m.Mutable(f).Map().Set(protoreflect.ValueOf(fmt.Sprint(n)).MapKey(), randomValue(random, f.MapValue()))
			case f.IsList():
				m.Mutable(f).List().Append(randomValue(random, f))
			default:
				m.Set(f, randomValue(random, f))
			}
		}
	}
	return m
}

// content lists the values of a record's fields that the other side has too.
func content(m protoreflect.Message, other protoreflect.MessageDescriptor) (lines []string) {
	for f, v := range m.Range {
		twin := other.Fields().ByNumber(f.Number())
		if twin == nil {
			continue
		}
		add := func(place any, f, twin protoreflect.FieldDescriptor, v protoreflect.Value) {
			text := strings.NewReplacer("true", "1", "false", "0").Replace(v.String())
			switch {
			case f.Message() != nil:
				text = fmt.Sprint(content(v.Message(), twin.Message()))
			case f.Kind() == protoreflect.BytesKind:
				text = string(v.Bytes())
			case f.Enum() != nil && f.Enum().IsClosed() && f.Enum().Values().ByNumber(v.Enum()) == nil:
				text = "unknown"
			}
			lines = append(lines, fmt.Sprint(place, "=", text))
		}
		switch {
		case f.IsMap():
			for key, v := range v.Map().Range {
				add(fmt.Sprint(f.Number(), "/", key), f.MapValue(), twin.MapValue(), v)
			}
		case f.IsList():
			for i := range v.List().Len() {
				add(fmt.Sprint(f.Number(), "/", i), f, twin, v.List().Get(i))
			}
		default:
			add(fmt.Sprint(f.Number(), "/0"), f, twin, v)
		}
	}
	// A singular zero may be written and then not count as set.
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasSuffix(line, "=0") || strings.HasSuffix(line, "=") })
	slices.Sort(lines)
	return lines
}

func TestStrictPassMeansRecordsAreReadCorrectly(t *testing.T) {
	random, passed := rand.New(rand.NewPCG(7, 7)), 0
	for range 700 {
		old := sketch{proto3: random.IntN(2) == 0, constants: "A = 0; B = 1;"}
		for i := range 30 {
			old.change(random, i%len(old.fields))
		}
		proposed := old
		for range 1 + random.IntN(2) {
			proposed.change(random, random.IntN(len(old.fields)))
		}
		if old.text() == proposed.text() || !explain(t, parse(t, old.text()), parse(t, proposed.text()), compat.Backward).Compatible {
			continue
		}
		passed++
		writer, reader := compile(t, old.text()), compile(t, proposed.text())
		for range 30 {
			written, read := randomRecord(random, writer), dynamicpb.NewMessage(reader)
			body, err := proto.Marshal(written.Interface())
			if err == nil {
				err = proto.Unmarshal(body, read)
			}
			if want, got := content(written, reader), content(read, writer); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%s\n%s\nwrote %q, read %q: %v", old.text(), proposed.text(), want, got, err)
			}
		}
	}
	if passed < 100 {
		t.Errorf("only %d changes passed, which tests too little", passed)
	}
}
