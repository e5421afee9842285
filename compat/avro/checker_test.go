package avro_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/kanon/kanon/compat"
	rules "github.com/kanon/kanon/compat/avro"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/testkit/avrotest"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tryParse(text string) (schemas.Schema, error) {
	return avro.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})
}

func explain(level compat.Level, old, proposed string) (compat.Report, error) {
	return compat.Explain(rules.Checker{}, must(tryParse(proposed)), []compat.Version{{Schema: must(tryParse(old))}}, compat.Options{Level: level})
}

func row(fields string) string { return `{"type":"record","name":"Row","fields":[` + fields + `]}` }

func holding(kind string) string { return row(`{"name":"v","type":` + kind + `}`) }

func TestFindings(t *testing.T) {
	for _, cells := range fixture.Rows(t, 6, "compat", "avro.txt") {
		level, old, proposed, finding, outcome, repaired := compat.Level(cells[0]), cells[1], cells[2], cells[3], cells[4], cells[5]
		report := must(explain(level, old, proposed))
		if len(report.Findings) != 1 {
			t.Errorf("%s to %s: got %+v", old, proposed, report)
			continue
		}
		f, example := report.Findings[0], compat.Example{Outcome: report.Findings[0].NoExample}
		if f.Example != nil {
			example = *f.Example
		}
		got := fmt.Sprintf("%s %s %s %d:%d %s", f.Severity, f.Rule, f.Path, f.Line, f.Column, example.JSON)
		if strings.TrimSpace(got) != finding || !strings.Contains(example.Outcome, outcome) || report.Repaired != repaired || f.Fix == "" {
			t.Errorf("%s to %s:\n%s\n%s\n%s\n%s", old, proposed, got, example.Outcome, f.Fix, report.Repaired)
		}
	}
}

func TestVerbose(t *testing.T) {
	const want = "{errorType:'READER_FIELD_MISSING_DEFAULT_VALUE', description:'The field 'v' at path '/fields/0' in the old schema " +
		"has no default value and is missing in the new schema', additionalInfo:'v'}"
	if got := (rules.Checker{}).Verbose(must(explain(compat.Forward, holding(`"int"`), row(``))).Findings[0]); got != want {
		t.Errorf("got %s", got)
	}
}

func TestRepairKeepsTheLayout(t *testing.T) {
	const layout = "\ufeff{\r\n  \"type\": \"record\", \"name\": \"Row\", // rows\r\n  \"fields\": [{\r\n    \"name\": \"v\",\r\n    \"type\": \"int\"%s\r\n  }]\r\n}\r\n"
	if got, want := must(explain(compat.Backward, row(``), fmt.Sprintf(layout, ""))).Repaired, fmt.Sprintf(layout, ",\r\n    \"default\": 0"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// types returns a union of records, each with two fields of the type that next
// gives for its index.
func types(count int, next func(int) string) string {
	all := make([]string, count)
	for i := range all {
		all[i] = fmt.Sprintf(`{"type":"record","name":"T%d","fields":[{"name":"a","type":%s},{"name":"b","type":%[2]s}]}`, i, next(i))
	}
	return "[" + strings.Join(all, ",") + "]"
}

func TestWorkIsBounded(t *testing.T) {
	doubling := func(leaf string) string {
		return types(150, func(i int) string {
			if i == 0 {
				return leaf
			}
			return fmt.Sprintf(`"T%d"`, i-1)
		})
	}
	if report := must(explain(compat.Full, doubling(`"int"`), doubling(`"int"`))); len(report.Findings) > 0 {
		t.Errorf("got %+v", report.Findings[0])
	}
	if must(explain(compat.Backward, doubling(`"long"`), doubling(`"int"`))).Compatible {
		t.Error("long is read as int")
	}
	// Two rings whose lengths share no factor pair every type with every other.
	ring := func(length int) string {
		text := `"T0"`
		for i := length - 1; i >= 0; i-- {
			text = fmt.Sprintf(`{"type":"record","name":"T%d","fields":[{"name":"a","type":%s}]}`, i, text)
		}
		return text
	}
	if _, err := explain(compat.Backward, ring(251), ring(241)); !errors.Is(err, compat.ErrTooComplex) {
		t.Errorf("got %v", err)
	}
}

// kept reports whether each value that the reader has a place for is unchanged.
// It finds fields as the specification does, without the resolver's plan.
func kept(reader *avro.Node, written, read *jsontree.Value) bool {
	if reader.Kind == avro.Union {
		for _, branch := range reader.Branches {
			if kept(branch, written, read) {
				return true
			}
		}
		return false
	}
	switch {
	case reader.Kind == avro.Record && read.Kind == jsontree.Object:
		for _, field := range reader.Fields {
			for _, name := range append([]string{field.Name}, field.Aliases...) {
				if was, is := written.Get(name), read.Get(field.Name); is == nil || was != nil && !kept(field.Type, was, is) {
					return false
				}
			}
		}
		return true
	case reader.Elem != nil && len(written.Items) == len(read.Items) && len(written.Members) == len(read.Members):
		same := written.Kind == read.Kind && read.Kind >= jsontree.Array
		for i, item := range written.Items {
			same = same && kept(reader.Elem, item, read.Items[i])
		}
		for _, member := range written.Members {
			same = same && read.Get(member.Key) != nil && kept(reader.Elem, member.Value, read.Get(member.Key))
		}
		return same
	case reader.Kind == avro.Enum && reader.SymbolIndex(written.Text) < 0:
		return read.Text == reader.DefaultSymbol
	case read.Kind == jsontree.Number && written.Kind == jsontree.Number:
		was, is := must(strconv.ParseFloat(written.Text, 64)), must(strconv.ParseFloat(read.Text, 64))
		return was == is || was == float64(float32(was)) && float32(is) == float32(was) || float64(float32(was)) == is
	default:
		// A time may gain or lose its logical type, and so its readable form.
		return written.String() == read.String() || min(written.Kind, read.Kind) == jsontree.Number && max(written.Kind, read.Kind) == jsontree.String
	}
}

func TestStrictlyCompatibleRecordsAreReadCorrectly(t *testing.T) {
	random, passed := rand.New(rand.NewPCG(1, 2)), 0
	for range 1000 {
		old, proposed := avrotest.Pair(random)
		writer := must(tryParse(old))
		reader, err := tryParse(proposed)
		if err != nil || old == proposed ||
			!must(compat.Check(rules.Checker{}, reader, []compat.Version{{Schema: writer}}, compat.Options{Level: compat.Backward, Strict: true})).Compatible {
			continue
		}
		passed++
		probe := must(rules.Checker{}.Probe(reader, writer))
		resolver := must(avro.NewResolver(reader.(*avro.Schema), writer.(*avro.Schema)))
		value := func(s schemas.Schema, body []byte) *jsontree.Value {
			text := must(must(s.Codec("")).AppendJSON(nil, body, schemas.JSONOptions{Readable: true}))
			return must(jsontree.Parse(string(text), jsontree.Options{MaxDepth: 100}))
		}
		for range 10 {
			body := must(must(writer.Codec("")).Sample(random))
			if err := probe(nil, body); err != nil {
				t.Fatalf("%s to %s: %v", old, proposed, err)
			}
			written, read := value(writer, body), value(reader, must(resolver.Append(nil, body)))
			if !kept(reader.(*avro.Schema).Root(), written, read) {
				t.Fatalf("%s to %s: %s is read as %s", old, proposed, written, read)
			}
		}
	}
	if passed < 100 {
		t.Errorf("only %d changes passed", passed)
	}
}

func TestProbe(t *testing.T) {
	probe := must(rules.Checker{}.Probe(must(tryParse(`"string"`)), must(tryParse(`["null","string"]`))))
	if probe(nil, []byte{2, 2, 'a'}) != nil || probe(nil, []byte{0}) == nil {
		t.Error("a string reader must take a string and refuse null")
	}
	if err := must(rules.Checker{}.Probe(must(tryParse(`"string"`)), must(tryParse(`"bytes"`))))(nil, bytes.Repeat([]byte("z"), 3)); err != nil {
		t.Errorf("top-level bytes have no length: %v", err)
	}
}

func TestNoAliasIsAdvisedThatCannotMatch(t *testing.T) {
	named := func(name, aliases string) string {
		return `{"type":"record","name":"` + name + `","aliases":[` + aliases + `],"fields":[]}`
	}
	report := must(explain(compat.Backward, named("Old", ""), named("shop.New", "")))
	if !strings.HasPrefix(report.Findings[0].Fix, "Add the namespace in one version") {
		t.Errorf("got %+v", report)
	}
	for _, step := range [][2]string{{named("Old", ""), named("shop.Old", "")}, {named("shop.Old", ""), named("shop.New", `"Old"`)}} {
		if !must(explain(compat.Backward, step[0], step[1])).Compatible {
			t.Errorf("the advised step to %s is refused", step[1])
		}
	}
}

// Java's reader follows an enum into another namespace only within a union that is
// otherwise unchanged. This one holds the whole tree, in which a number has changed.
func TestAChangeIsSeenThroughARecursiveUnion(t *testing.T) {
	old := row(`{"name":"b","type":["null",{"type":"array","items":"Row"},{"type":"record","name":"Leaf","fields":[
		{"name":"a","type":["null","Row",{"type":"enum","name":"x.E","symbols":["A"]}]},{"name":"n","type":"int"}]}]}`)
	moved := strings.Replace(old, "x.E", "y.E", 1)
	if report := must(explain(compat.Backward, old, moved)); len(report.Findings) != 0 {
		t.Errorf("the move alone gives %+v", report.Findings)
	}
	report := must(explain(compat.Backward, old, strings.Replace(moved, `"int"`, `"long"`, 1)))
	if !report.Compatible || len(report.Findings) != 1 || report.Findings[0].Rule != "READER_FAILS" {
		t.Errorf("got %+v, want a warning that the reader fails", report)
	}
}
