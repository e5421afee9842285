package jsonschema_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/compat/jsonschema"
	"github.com/kanon/kanon/internal/testkit/jsontest"
	"github.com/kanon/kanon/schemas"
	format "github.com/kanon/kanon/schemas/jsonschema"
)

func TestStrictPassMeansRecordsAreRead(t *testing.T) {
	pairs := uint64(300)
	if os.Getenv("KANON_FULL") != "" {
		pairs = 30_000
	}
	var passed, records, hazards, unproven int
	for seed := range pairs {
		g := jsontest.New(seed)
		before, after := g.Pair()
		writer, reader := parse(t, before), parse(t, after)
		if g.IntN(2) == 0 {
			writer, reader = reader, writer
		}
		options := compat.Options{Level: compat.Backward, Strict: true, Policy: []compat.Policy{compat.PolicyStrict, compat.PolicyLenient}[g.IntN(2)]}
		report, err := compat.Explain(jsonschema.Checker{}, reader, []compat.Version{{Schema: writer}}, options)
		if errors.Is(err, compat.ErrTooComplex) {
			unproven++
			continue
		}
		checkExamples(t, report, writer, reader)
		if !report.Compatible {
			if strings.HasSuffix(report.Findings[0].Message, "may fail") {
				unproven++
			} else if strings.HasSuffix(report.Findings[0].Message, "can fail") {
				hazards++
			}
			continue
		}
		passed++
		for i := range 60 {
			record := []byte(g.Document())
			if i < 2 {
				record, _ = codec(writer).Sample(g.Rand)
			}
			if codec(writer).Validate(record) != nil {
				continue
			}
			if records++; codec(reader).Validate(record) != nil {
				t.Fatalf("seed %d: the strict check passed, yet %s breaks\nwriter %s\nreader %s", seed, record, writer.Canonical(), reader.Canonical())
			}
		}
	}
	t.Logf("%d of %d pairs passed, with %d records; %d had only hazards; %d were neither proven nor refuted", passed, pairs, records, hazards, unproven)
	if passed < int(pairs)/4 || records < 10*passed || hazards == 0 || unproven > int(pairs)/20 {
		t.Error("too little was shown")
	}
}

// checkExamples demands of each finding a fix, a position, and a true example or a reason.
func checkExamples(t *testing.T, report compat.Report, writer, reader schemas.Schema) {
	t.Helper()
	for _, f := range report.Findings {
		// A warning about the schema itself has no direction, and concerns no record.
		unexplained := f.Direction != "" && (f.Example == nil) == (f.NoExample == "")
		if f.Message == "" || f.Fix == "" || f.Line == 0 || unexplained {
			t.Errorf("incomplete finding %+v", f)
		}
		if f.Example != nil && (codec(writer).Validate([]byte(f.Example.JSON)) != nil || codec(reader).Validate([]byte(f.Example.JSON)) == nil) {
			t.Errorf("false example in %+v: %s", f, f.Example.JSON)
		}
	}
}

func FuzzExplain(f *testing.F) {
	for seed := range uint64(20) {
		before, after := jsontest.New(seed).Pair()
		f.Add(before, after)
	}
	f.Add(`{}`, `{"properties":{"a":{"additionalItems":{"$ref":"#unknown"}}}}`)
	f.Fuzz(func(t *testing.T, before, after string) {
		writer, err := format.Format{}.Parse(schemas.Source{Text: before}, schemas.ParseOptions{Lenient: true})
		if err != nil {
			return
		}
		reader, err := format.Format{}.Parse(schemas.Source{Text: after}, schemas.ParseOptions{Lenient: true})
		if err != nil {
			return
		}
		report, _ := compat.Explain(jsonschema.Checker{}, reader, []compat.Version{{Schema: writer}}, compat.Options{Level: compat.Backward})
		checkExamples(t, report, writer, reader)
		report, _ = compat.Explain(jsonschema.Checker{}, writer, []compat.Version{{Schema: reader}}, compat.Options{Level: compat.Forward})
		checkExamples(t, report, writer, reader)
	})
}
