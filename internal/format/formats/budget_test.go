package formats_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// list joins count items, in which # stands for the item's number from 1.
func list(item, separator string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i+1))
	}
	return strings.Join(items, separator)
}

func parse(t *testing.T, schemaType schemas.Type, text string) schemas.Schema {
	t.Helper()
	schema, err := formats.Parse(schemaType, schemas.Source{Text: text}, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestPartsAreCountedOverAllReferences(t *testing.T) {
	for schemaType, text := range map[schemas.Type]string{
		schemas.Avro:     `{"type":"enum","name":"NAME","symbols":[` + list(`"s#"`, ",", 60) + `]}`,
		schemas.JSON:     `{"title":"NAME","enum":[` + list(`#`, ",", 60) + `]}`,
		schemas.Protobuf: `message NAME {` + list(`optional int32 f# = #;`, "", 60) + `}`,
	} {
		for _, lenient := range []bool{false, true} {
			options := schemas.ParseOptions{Lenient: lenient, Limits: schemas.Limits{SchemaParts: 100}}
			source := schemas.Source{Text: text}
			if _, err := formats.Parse(schemaType, source, options); err != nil {
				t.Errorf("%s alone: %v", schemaType, err)
			}
			source.References = []schemas.Reference{{Name: "other", Source: &schemas.Source{Text: strings.ReplaceAll(text, "NAME", "Other")}}}
			_, err := formats.Parse(schemaType, source, options)
			if err == nil || !strings.Contains(err.Error(), "limit of 100 (max-schema-parts)") {
				t.Errorf("%s with a reference: %v", schemaType, err)
			}
		}
	}
}

func TestSchemaOfEmptyPartsIsRefusedButLoadsIfStored(t *testing.T) {
	source := schemas.Source{Text: `{"allOf":[{}` + strings.Repeat(",{}", 4<<20/3-4) + `]}`}
	for _, c := range []struct {
		stored    bool
		megabytes uint64
	}{{false, 100}, {true, 300}} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := formats.Parse(schemas.JSON, source, schemas.ParseOptions{Lenient: c.stored})
		runtime.ReadMemStats(&after)
		allocated := (after.TotalAlloc - before.TotalAlloc) >> 20
		t.Logf("stored %t: allocated %d MiB, error %v", c.stored, allocated, err)
		if (err == nil) != c.stored || allocated > c.megabytes {
			t.Fail()
		}
	}
}

func TestNestingRefusalNamesItsFlag(t *testing.T) {
	for _, c := range []struct {
		schemaType schemas.Type
		text       string
	}{
		{schemas.Avro, strings.Repeat(`{"type":"array","items":`, 300) + `"int"` + strings.Repeat("}", 300)},
		{schemas.Avro, strings.Repeat(`[`, 2000)},
		{schemas.JSON, strings.Repeat(`{"not":`, 300)},
		{schemas.Protobuf, strings.Repeat(`message M {`, 300)},
	} {
		_, err := formats.Parse(c.schemaType, schemas.Source{Text: c.text}, schemas.ParseOptions{})
		if err == nil || !strings.Contains(err.Error(), "limit of 256 (max-schema-depth)") {
			t.Errorf("%s: %v", c.schemaType, err)
		}
	}
}

func TestBacktrackingStopsWithItsContext(t *testing.T) {
	codec, _ := parse(t, schemas.JSON, `{"items":{"pattern":"^(?=a)(a+)+$"}}`).Codec("")
	ctx, cancel := context.WithCancelCause(t.Context())
	if err := schemas.ValidateContext(ctx, codec, []byte(`["aa"]`)); err != nil {
		t.Fatal(err)
	}
	cancel(errors.New("the batch ran out of time"))
	err := schemas.ValidateContext(ctx, codec, []byte(`["`+strings.Repeat("a", 60)+`!"]`))
	if err == nil || !strings.Contains(err.Error(), "the batch ran out of time") {
		t.Errorf("got %v", err)
	}
}

// Quadratic work on 10,000 branches would pass the budget of a comparison.
func TestAppendingToWideUnion(t *testing.T) {
	format, _ := formats.For(schemas.Avro)
	for _, branch := range []string{
		`{"type":"record","name":"R#","fields":[{"name":"a","type":"int"},{"name":"b","type":"int","aliases":["a2"]}]}`,
		`{"type":"record","name":"n#.Value","fields":[{"name":"f#","type":"int"}]}`,
	} {
		old := parse(t, schemas.Avro, "["+list(branch, ",", 10_000)+"]")
		proposed := parse(t, schemas.Avro, "["+list(branch, ",", 10_001)+"]")
		earlier := []compat.Version{{Schema: old}}
		report, err := compat.Explain(format, proposed, earlier, compat.Options{Strict: true})
		if err != nil || len(report.Findings) > 0 {
			t.Errorf("backward: %+v, %v", report, err)
		}
		report, err = compat.Explain(format, proposed, earlier, compat.Options{Level: compat.Forward})
		if err != nil || len(report.Findings) != 1 || report.Findings[0].Path != "/10000" {
			t.Errorf("forward: %+v, %v", report, err)
		}
	}
}

func TestWideUnionFindsBranchesAsNarrowOnesDo(t *testing.T) {
	format, _ := formats.For(schemas.Avro)
	const writer = `{"type":"record","name":"a.W","fields":[{"name":"x","type":"int"},{"name":"y","type":"int"}]}`
	for branches, want := range map[string]bool{
		`{"type":"record","name":"b.W","fields":[]}`:                                                  true,
		`{"type":"record","name":"b.V","aliases":["a.W"],"fields":[]}`:                                true,
		`{"type":"record","name":"b.V","fields":[]}`:                                                  false,
		`{"type":"record","name":"V","fields":[{"name":"x","type":"int","aliases":["y"]}]},` + writer: false,
	} {
		for _, width := range []int{1, 100} {
			reader := parse(t, schemas.Avro, "["+list(`{"type":"fixed","name":"F#","size":1}`, ",", width)+","+branches+"]")
			report, err := compat.Check(format, reader, []compat.Version{{Schema: parse(t, schemas.Avro, writer)}}, compat.Options{})
			if err != nil || report.Compatible != want {
				t.Errorf("%s after %d others: %+v, %v", branches, width, report, err)
			}
		}
	}
}
