package recordjson_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
)

func TestMigrationsRunAcrossEveryVersionBetweenWriterAndReader(t *testing.T) {
	client, registry := start(t)
	step := func(up, down string) *sr.SchemaRuleSet {
		return &sr.SchemaRuleSet{MigrationRules: []sr.SchemaRule{
			{Name: "up", Type: "JSONATA", Mode: sr.SchemaRuleModeUpgrade, Expr: `{"x":` + up + `}`},
			{Name: "down", Type: "JSONATA", Mode: sr.SchemaRuleModeDowngrade, Expr: `{"x":` + down + `}`},
		}}
	}
	for i, set := range []*sr.SchemaRuleSet{nil, step("x*100", "x/100"), step("x+1", "x-1"), {}} {
		metadata := &sr.SchemaMetadata{Properties: map[string]string{"major": fmt.Sprint(i + 1)}}
		must(client.SR().CreateSchema(t.Context(), "t-value", sr.Schema{Schema: pointV1, SchemaRuleSet: set, SchemaMetadata: metadata}))
	}
	encoder := recordjson.NewEncoder(registry, binding.Settings{}, recordjson.WriterOptions{})
	read := func(writer, reader, x int) (string, error) {
		record, err := write(t, encoder, recordjson.Choice{Topic: "t", Version: writer}, fmt.Sprintf(`{"x":%d}`, x))
		if err != nil {
			t.Fatal(err)
		}
		settings := binding.Settings{
			Choice: binding.ByMetadata, WithMetadata: map[string]string{"major": fmt.Sprint(reader)}, Rules: allrules.Config(allrules.Options{}),
		}
		text, err := must(recordjson.NewDecoder(registry, settings, recordjson.Options{})).AppendJSON(t.Context(), nil, record)
		return string(text), err
	}
	want := func(writer, reader, x, want int) {
		t.Helper()
		if got, err := read(writer, reader, x); err != nil || got != fmt.Sprintf(`{"x":%d}`, want) {
			t.Errorf("%d from version %d to %d: %s, %v, want %d", x, writer, reader, got, err, want)
		}
	}
	want(1, 4, 5, 501)
	want(2, 3, 5, 6)
	want(3, 3, 5, 5)
	want(3, 2, 5, 4)
	want(4, 1, 501, 5)

	if err := client.SR().DeleteSchema(t.Context(), "t-value", 2, sr.SoftDelete); err != nil {
		t.Fatal(err)
	}
	want(1, 4, 5, 501)
	if err := client.SR().DeleteSchema(t.Context(), "t-value", 2, sr.HardDelete); err != nil {
		t.Fatal(err)
	}
	if got, err := read(1, 4, 5); !errors.Is(err, records.ErrIncompatible) {
		t.Errorf("across a version that is gone: %s, %v", got, err)
	}
}
